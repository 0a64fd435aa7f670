"""Every algorithm of closedsets, once. Nothing here prints or knows of mrjob."""
