"""Uses the database at the given URL as a psycopg application would."""

import sys
import threading
import uuid

import psycopg

INSERT = "INSERT INTO item VALUES (%s, %s)"


def keep_cancelling(connection: psycopg.Connection, done: threading.Event) -> None:
    while not done.wait(0.1):
        connection.cancel_safe()


def main(url: str) -> None:
    notices: list[psycopg.errors.Diagnostic] = []
    with psycopg.connect(url, autocommit=True) as connection:
        connection.add_notice_handler(notices.append)
        cursor = connection.cursor()
        cursor.execute(INSERT, (1, uuid.UUID(int=255)))
        cursor.executemany(INSERT, [(2, "b"), (3, None)])
        with cursor.copy("COPY item FROM STDIN") as copy:
            copy.write("4\td\n5\te\n")
        try:
            with connection.pipeline():
                cursor.execute(INSERT, (1, "again"))
        except psycopg.errors.UniqueViolation:
            pass

        done = threading.Event()
        canceller = threading.Thread(target=keep_cancelling, args=(connection, done))
        canceller.start()
        try:
            cursor.execute("SELECT pg_sleep(600)")
        except psycopg.errors.QueryCanceled:
            pass
        finally:
            done.set()
            canceller.join()
        assert cursor.execute("SELECT count(*) FROM item").fetchone() == (5,)
    assert not notices


if __name__ == "__main__":
    main(sys.argv[1])
