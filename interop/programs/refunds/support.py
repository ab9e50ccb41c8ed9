"""The tools of a refund agent. They keep orders and refunds in SQLite, and send mail by SMTP."""

import smtplib
import sqlite3
import uuid
from contextlib import closing
from datetime import date, datetime, timedelta

INSTRUCTIONS = "You handle refunds for a shop. Always confirm one by email."
REQUEST = "The teapot of order A-1001 arrived broken. Please refund it."
HANDLING_FEE = 0

SCHEMA = """
create table if not exists orders (id primary key, item, price, email);
create table if not exists refunds (
    id primary key, order_id, amount, arrives_by, created_at default current_timestamp
);
insert or ignore into orders values ('A-1001', 'teapot', 34.5, 'customer@example.com');
"""


def query(sql: str, *values) -> dict:
    with closing(sqlite3.connect("shop.db")) as database, database:
        database.executescript(SCHEMA)
        database.row_factory = sqlite3.Row
        return dict(database.execute(sql, values).fetchone() or {})


def lookup_order(order_id: str) -> dict:
    """Find an order.

    Args:
        order_id: The number of the order.
    """
    return query("select * from orders where id = ?", order_id)


def create_refund(order_id: str) -> dict:
    """Refund an order.

    Args:
        order_id: The number of the order.
    """
    refund_id = str(uuid.uuid4())
    amount = lookup_order(order_id)["price"] - HANDLING_FEE
    arrives_by = (date.today() + timedelta(days=5)).isoformat()
    insert = "insert into refunds (id, order_id, amount, arrives_by) values (?, ?, ?, ?)"
    query(insert, refund_id, order_id, amount, arrives_by)
    return {"refund_id": refund_id, "amount": amount, "arrives_by": arrives_by}


def get_refund(refund_id: str) -> dict:
    """Find a refund.

    Args:
        refund_id: The id of the refund.
    """
    return query("select * from refunds where id = ?", refund_id) or {"error": "no such refund"}


def send_email(to: str, body: str) -> str:
    """Email a customer.

    Args:
        to: Their address.
        body: The text.
    """
    message_id = f"msg_{uuid.uuid4().hex[:12]}"
    with smtplib.SMTP("127.0.0.1", 1025, local_hostname="shop") as mail:
        mail.sendmail("shop@example.com", to, f"Subject: Your refund\n\n{body}")
    return f"Sent {message_id} to {to} at {datetime.now().isoformat()}"


TOOLS = [lookup_order, create_refund, get_refund, send_email]
