"""Drivers reach one kind of target each, behind one protocol."""
