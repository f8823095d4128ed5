"""This package holds the tables, the queries and the change feed. No other package speaks SQL.

Every query takes the transaction `tx` to run in. An integer called `collection`, `person` or `key` is a row's
primary key, and never an id that users see.
"""

# A writer waits this long for its turn.
WRITE_WAIT_SECONDS = 30
