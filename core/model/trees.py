"""A LightGBM model as one ONNX TreeEnsemble node.

The usual converter sums in single precision, so that a row's score depends on its batch, and it
takes longer than the training.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import numpy_helper

from core.model.encoder import Encoder
from core.model.graph import DOUBLE, ML, Graph

_AT_MOST, _MEMBER = 0, 6
_CATEGORICAL, _MISSING_GOES_LEFT, _MISSING_IS_NAN = 1, 2, 8
_ONE_LEAF = {
    "split_feature": "0",
    "threshold": "0",
    "decision_type": "0",
    "left_child": "-1",
    "right_child": "-1",
}


@dataclass(frozen=True)
class TreeScorer:
    model_text: str
    scale: float = 1

    def add_margin(self, graph: Graph, encoder: Encoder, codes: str) -> str:
        lists: dict[str, list[Any]] = defaultdict(list)
        for block in self.model_text.split("end of trees")[0].split("\nTree=")[1:]:
            fields = dict(line.split("=") for line in block.splitlines() if "=" in line)
            _add_tree(lists, fields | _ONE_LEAF if fields["num_leaves"] == "1" else fields)
        attributes: dict[str, Any] = dict(lists)
        for name in lists.keys() & {"nodes_splits", "leaf_weights", "membership_values"}:
            attributes[name] = numpy_helper.from_array(np.array(lists[name], dtype=np.float64))
        attributes["nodes_modes"] = numpy_helper.from_array(
            np.array(lists["nodes_modes"], np.uint8)
        )
        total = graph.op(
            "TreeEnsemble",
            graph.op("Cast", codes, to=DOUBLE),
            domain=ML,
            n_targets=1,
            leaf_targetids=[0] * len(lists["leaf_weights"]),
            **attributes,
        )
        return graph.op("Mul", graph.op("Reshape", total, np.array([-1])), np.float64(self.scale))


def _add_tree(lists: dict[str, list[Any]], fields: dict[str, str]) -> None:
    def whole(name: str) -> list[int]:
        return [int(number) for number in fields.get(name, "").split()]

    first_node, first_leaf = len(lists["nodes_splits"]), len(lists["leaf_weights"])
    lists["tree_roots"].append(first_node)
    lists["nodes_featureids"] += whole("split_feature")
    lists["leaf_weights"] += map(float, fields["leaf_value"].split())
    for branch, side in (("true", "left_child"), ("false", "right_child")):
        for child in whole(side):  # A leaf is written as the complement of its number.
            lists[f"nodes_{branch}leafs"].append(int(child < 0))
            lists[f"nodes_{branch}nodeids"].append(
                first_leaf + ~child if child < 0 else first_node + child
            )
    starts, words = whole("cat_boundaries"), np.array(whole("cat_threshold"), dtype="<u4")
    for kind, split in zip(
        whole("decision_type"), map(float, fields["threshold"].split()), strict=True
    ):
        if kind & _CATEGORICAL:
            bitset = words[starts[int(split)] : starts[int(split) + 1]].view(np.uint8)
            members = np.flatnonzero(np.unpackbits(bitset, bitorder="little"))
            lists["membership_values"] += [*members, np.nan]
            missing_goes_left = False
        else:  # A feature that was never missing in training is read as zero when it is.
            missing_goes_left = (
                bool(kind & _MISSING_GOES_LEFT) if kind & _MISSING_IS_NAN else split >= 0
            )
        lists["nodes_modes"].append(_MEMBER if kind & _CATEGORICAL else _AT_MOST)
        lists["nodes_splits"].append(split)
        lists["nodes_missing_value_tracks_true"].append(int(missing_goes_left))
