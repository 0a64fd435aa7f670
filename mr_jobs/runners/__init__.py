"""The runners, which execute a job on this machine, on Hadoop or on EMR."""
