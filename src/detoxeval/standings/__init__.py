"""From segments to means, intervals, rankings and tests."""
