"""Queries on a collection's history.

An event is known by its time, in microseconds, which is unique in its collection. One index therefore serves
ids, order, date ranges and expiry, and a restored event keeps its id. A write needs the collection's lock.
"""
