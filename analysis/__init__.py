"""What a run means: theory, summaries, figures and the report."""
