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

Node = dict[str, Any]
Lists = dict[str, list[Any]]
_AT_MOST, _MEMBER = 0, 6
"""TreeEnsemble's numbers for these two kinds of split."""


@dataclass(frozen=True)
class TreeScorer:
    trees: list[Node]
    """The `tree_info` of LightGBM's `dump_model`."""

    def add_margin(self, graph: Graph, encoder: Encoder, codes: str) -> str:
        lists: Lists = defaultdict(list)
        for tree in self.trees:
            root = _add_split(lists, _with_a_split(tree["tree_structure"]))
            lists["tree_roots"].append(root)
            _part_children(lists, root)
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
        return graph.op("Reshape", total, np.array([-1]))


def leaves_of(node: Node) -> list[Node]:
    if "leaf_value" in node:
        return [node]
    return leaves_of(node["left_child"]) + leaves_of(node["right_child"])


def _with_a_split(root: Node) -> Node:
    """A root must be a split, so a tree of one leaf gets one that leads there either way."""
    if "leaf_value" not in root:
        return root
    split = {"split_feature": 0, "threshold": 0.0, "decision_type": "<=", "missing_type": "None"}
    return split | {"left_child": root, "right_child": root}


def _part_children(lists: Lists, root: int) -> None:
    """onnxruntime 1.21 to 1.23 take a root for a leaf if its children have one number, though one
    is a leaf's and the other a split's (its bug 24679). Such a leaf is added again."""
    true_ids, false_ids = lists["nodes_truenodeids"], lists["nodes_falsenodeids"]
    if true_ids[root] == false_ids[root]:
        leaf_ids = true_ids if lists["nodes_trueleafs"][root] else false_ids
        leaf_ids[root] = _add_leaf(lists, {"leaf_value": lists["leaf_weights"][leaf_ids[root]]})


def _add_split(lists: Lists, node: Node) -> int:
    """Add a split and all below it, and return its number."""
    number = len(lists["nodes_splits"])
    if node["decision_type"] == "==":
        mode, threshold, missing_goes_left = _MEMBER, 0.0, False
        lists["membership_values"] += [*map(int, node["threshold"].split("||")), np.nan]
    else:
        mode, threshold = _AT_MOST, node["threshold"]
        # A feature that was never missing in training is read as zero when it is.
        was_missing = node["missing_type"] == "NaN"
        missing_goes_left = node["default_left"] if was_missing else threshold >= 0
    lists["nodes_modes"].append(mode)
    lists["nodes_splits"].append(threshold)
    lists["nodes_featureids"].append(node["split_feature"])
    lists["nodes_missing_value_tracks_true"].append(int(missing_goes_left))

    children = {"true": node["left_child"], "false": node["right_child"]}
    for branch, child in children.items():
        lists[f"nodes_{branch}leafs"].append(int("leaf_value" in child))
        lists[f"nodes_{branch}nodeids"].append(None)  # Known once the child has been added.
    for branch, child in children.items():
        add = _add_leaf if "leaf_value" in child else _add_split
        lists[f"nodes_{branch}nodeids"][number] = add(lists, child)
    return number


def _add_leaf(lists: Lists, leaf: Node) -> int:
    lists["leaf_weights"].append(leaf["leaf_value"])
    return len(lists["leaf_weights"]) - 1
