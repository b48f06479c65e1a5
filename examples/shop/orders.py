"""A shop's orders, with two real defects for the quickstart to find. Don't copy this code."""

import sqlite3


def orders_of(database: sqlite3.Connection, customer: str) -> list[tuple[int, int]]:
    query = f"SELECT id, total FROM orders WHERE customer = '{customer}'"
    return database.execute(query).fetchall()


def add_to_cart(item: str, cart: list[str] = []) -> list[str]:
    cart.append(item)
    return cart
