"""Human evaluation: rounds of annotation, their leaderboard, and the meta-evaluation."""
