"""Choosing among candidates: select, compare and plan."""
