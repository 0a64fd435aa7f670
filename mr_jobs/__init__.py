"""Both pipelines as chained mrjob steps."""
