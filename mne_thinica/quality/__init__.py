"""Bad channels and spans, their repair, and the record of a cleaning's checks."""
