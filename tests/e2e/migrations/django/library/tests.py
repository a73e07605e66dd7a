from django.db import connection
from django.test import TransactionTestCase

from library.models import Author


class AuthorTest(TransactionTestCase):
    """Django truncates every table afterwards, so this must not reach the watched database."""

    def test_runs_in_an_empty_database(self) -> None:
        Author.objects.create(name="Sappho")
        self.assertEqual(Author.objects.count(), 1)
        with connection.cursor() as cursor:
            cursor.execute("SELECT current_database()")
            self.assertEqual(cursor.fetchone(), ("test_library",))
