"""Convert a LightGBM model into one ONNX TreeEnsemble node.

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
"""A tree, a split or a leaf, as LightGBM's `dump_model` gives it."""
_AttributeLists = dict[str, list[Any]]
"""TreeEnsemble's attributes by name. Most have an entry for each split or for each leaf."""
_BRANCH_LEQ = 0
"""TreeEnsemble's mode for a split on whether a number is at most a threshold."""
_BRANCH_MEMBER = 6
"""TreeEnsemble's mode for a split on whether a category is in a set."""


@dataclass(frozen=True)
class TreeScorer:
    """Boosted trees that can add themselves to a model's graph."""

    trees: list[Node]
    """The `tree_info` of LightGBM's `dump_model`."""

    def add_margin(self, graph: Graph, encoder: Encoder, codes: str) -> str:
        """Add the trees to the graph, and return the name of their sum: each row's log-odds.

        `codes` names the encoded features, which have one number for each row and feature.
        """
        lists: _AttributeLists = defaultdict(list)
        for tree in self.trees:
            root = _add_split(lists, _with_a_split(tree["tree_structure"]))
            lists["tree_roots"].append(root)
            _give_children_distinct_ids(lists, root)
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
    """Return the leaves at or below a node, from left to right."""
    if "leaf_value" in node:
        return [node]
    return leaves_of(node["left_child"]) + leaves_of(node["right_child"])


def _with_a_split(root: Node) -> Node:
    """Return a tree whose root is a split, as TreeEnsemble requires.

    A tree of one leaf gets a split that leads to that leaf either way.
    """
    if "leaf_value" not in root:
        return root
    split = {"split_feature": 0, "threshold": 0.0, "decision_type": "<=", "missing_type": "None"}
    return split | {"left_child": root, "right_child": root}


def _give_children_distinct_ids(lists: _AttributeLists, root: int) -> None:
    """Make sure that a root's two children have different ids, by adding a leaf again if needed.

    Leaves and splits are numbered apart, so a leaf and a split can have the same id. If a root's
    children do, onnxruntime 1.21 to 1.23 take the root for a leaf (its bug 24679).
    """
    true_ids, false_ids = lists["nodes_truenodeids"], lists["nodes_falsenodeids"]
    if true_ids[root] == false_ids[root]:
        leaf_ids = true_ids if lists["nodes_trueleafs"][root] else false_ids
        leaf_ids[root] = _add_leaf(lists, {"leaf_value": lists["leaf_weights"][leaf_ids[root]]})


def _add_split(lists: _AttributeLists, node: Node) -> int:
    """Add a split and everything below it to the attributes, and return the split's id."""
    split_id = len(lists["nodes_splits"])
    if node["decision_type"] == "==":
        mode = _BRANCH_MEMBER
        threshold = 0.0
        missing_goes_left = False
        # LightGBM writes a set as `1||4||7`. TreeEnsemble ends each set with NaN.
        lists["membership_values"] += [*map(int, node["threshold"].split("||")), np.nan]
    else:
        mode = _BRANCH_LEQ
        threshold = node["threshold"]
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
        lists[f"nodes_{branch}nodeids"][split_id] = add(lists, child)
    return split_id


def _add_leaf(lists: _AttributeLists, leaf: Node) -> int:
    """Add a leaf to the attributes, and return its id."""
    lists["leaf_weights"].append(leaf["leaf_value"])
    return len(lists["leaf_weights"]) - 1
