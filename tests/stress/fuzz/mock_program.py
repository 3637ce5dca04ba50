"""A program that misbehaves as the file `script` says. It imports little, to start quickly.

The script's first step stands for the greeting, and its last one answers all later requests.
"""

import marshal
import os
import sys
import time


def write(data, stream=1):
    while data:
        data = data[os.write(stream, data) :]


def act(action, data, request):
    if action == "say":
        write(data + b"\n")
    elif action == "answer":  # of the right shape, with `data` for every number
        count = request.partition(b'"thetas": [')[2].partition(b"]")[0].count(b",") + 1
        grads = b", ".join([data] * count)
        write(b'%s, "loss": %s, "grads": [%s]}\n' % (request.partition(b",")[0], data, grads))
    elif action == "object":  # with the right id
        write(request.partition(b",")[0] + b", " + data[1:] + b"\n")
    elif action in ("flood", "complain"):
        while True:
            write(data * (1 + 2**14 // len(data)), 1 if action == "flood" else 2)
            time.sleep(0.01 * (action == "complain"))
    elif action in ("silence", "close"):
        write(data)
        if action == "close":
            os.close(1)
        time.sleep(60)
    elif action == "exit":
        write(data, 2)
        os._exit(len(data) % 3)
    else:
        os.abort()


def main():
    with open("script", "rb") as file:
        greeting, later_greeting, steps = marshal.load(file)
    restarted = os.path.exists("started")
    open("started", "w").close()
    act(*(later_greeting if restarted else greeting), b"")
    for request in sys.stdin.buffer:
        act(*(steps.pop(0) if len(steps) > 1 else steps[0]), request)


if __name__ == "__main__":
    main()
