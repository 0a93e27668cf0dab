"""Reasons to refuse a probe that matches. A check may veto, and never changes the score."""
