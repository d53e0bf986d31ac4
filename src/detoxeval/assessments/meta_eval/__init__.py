"""How well each metric, judge and outside tool agrees with people's labels."""
