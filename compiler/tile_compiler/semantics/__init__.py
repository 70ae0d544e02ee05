"""What every type rule builds on: kernel values, facts, promotion, extents and the IR builder."""
