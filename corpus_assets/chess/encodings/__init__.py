"""Encode boards, moves and games as models and other tools take them."""
