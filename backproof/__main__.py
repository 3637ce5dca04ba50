import os
import sys

from backproof.process.shadowing import HOME

if __name__ == "__main__":
    # `python -m` puts the working folder first, where a numeric.py would hide our package.
    if sys.path[0] == os.getcwd() != str(HOME):
        del sys.path[0]
    from backproof.cli import main

    main()
