"""Infers launches by evaluating host code on symbolic values. docs/launches.md says what it knows."""

from __future__ import annotations

from tile_analyzer.host.launch import ArrayFacts, Launch

__all__ = ["ArrayFacts", "Launch"]
