"""How good the results are: on days held out of the log, and against labels where there are any."""
