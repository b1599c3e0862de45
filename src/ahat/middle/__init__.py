"""The middle end: the rewrites and analyses of a graph that every back end shares."""

from ahat.middle._failures import failures as failures, raising as raising
from ahat.middle._forms import form_of as form_of, step_of as step_of
from ahat.middle._guard import guarded as guarded
from ahat.middle._markers import always_attends as always_attends, share_in as share_in
from ahat.middle._normal import (
    NormalGraph as NormalGraph,
    normal_form as normal_form,
    normal_nodes as normal_nodes,
)
from ahat.middle._pieces import Piece as Piece, Relation as Relation
from ahat.middle._separation import HIGHER as HIGHER, degree as degree
from ahat.middle._shapes import Shape as Shape
from ahat.middle._signs import read_by_sign as read_by_sign
