import json

from backproof.code_loading.sources import read_blocks


def test_a_cell_of_endless_magics_is_left_out(tmp_path):
    cells = [{"cell_type": "code", "source": ["!ls\n"] * count} for count in (200, 201)]
    (tmp_path / "a.ipynb").write_text(json.dumps({"cells": cells}))
    blocks, notes = read_blocks(tmp_path / "a.ipynb")
    assert [block.cell for block in blocks] == [1]
    assert "over 200 magics" in notes[0]
