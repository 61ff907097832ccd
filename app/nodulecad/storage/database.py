"""Connections and transactions, on SQLite or PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from threading import Lock

from sqlalchemy import URL, Engine, create_engine, event, exc, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import DeclarativeBase, Session

from nodulecad.errors import ConfigurationError, UnavailableError
from nodulecad.resources import shipped_folder

SQLITE_FILE = "nodulecad.sqlite"

_MIGRATION_LOCK = 0x6E6F64756C65
_READ_ONLY_TRANSACTION = "25006"
"""PostgreSQL's code for a write to a standby."""

_TURN_SECONDS, _BUSY_SECONDS, _PATIENT_BUSY_SECONDS = 6, 7, 60
"""On SQLite a writer waits for its turn in this process, and then for other processes."""


class Database:
    """An outage, a full disk or a lock that is not given up raises ``UnavailableError`` within 15 s."""

    def __init__(self, url: str | None, data_dir: Path) -> None:
        self.url = _checked(url) if url else URL.create("sqlite", database=str(data_dir / SQLITE_FILE))
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = self.new_engine()
        self.holds_deleted_rows = self.is_sqlite
        """``forget_deleted`` has work left. At the start it may, from a process that died."""
        # SQLite makes a waiting writer sleep and poll. Within a process, a lock hands over at once.
        self._one_writer = Lock()

    def new_engine(self, *, patient: bool = False, durable: bool = True) -> Engine:
        """A ``patient`` one is for work that no caller waits for.

        One that is not ``durable`` is quicker, but a power cut may undo its last commits.
        """
        if not self.is_sqlite:
            from nodulecad.storage.postgres import postgres_engine  # It needs the optional psycopg.

            return postgres_engine(self.url, patient=patient)
        arguments = {"timeout": _PATIENT_BUSY_SECONDS if patient else _BUSY_SECONDS}
        engine = create_engine(self.url, hide_parameters=True, max_overflow=-1, connect_args=arguments)

        @event.listens_for(engine, "connect")
        def configure(connection: sqlite3.Connection, _record: object) -> None:
            connection.isolation_level = "IMMEDIATE"
            connection.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON;"
                f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'};"
            )

        return engine

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """One consistent view: a status and its markers always belong together."""
        with _outages(), Session(self.engine, expire_on_commit=False) as session:
            if self.is_sqlite:
                session.connection().exec_driver_sql("BEGIN")
            else:
                session.connection(execution_options={"isolation_level": "REPEATABLE READ"})
            yield session
            session.commit()  # After a rollback, psycopg would prepare all its statements anew.

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """A transaction that is committed at the end of the block. Do not nest them."""
        with self._turn_to_write(), _outages(), Session(self.engine, expire_on_commit=False) as session:
            if self.is_sqlite:
                session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield session
            session.commit()

    @contextmanager
    def maintaining(self) -> Iterator[Session]:
        """For a command's own work. It may take long, and its faults are told in the database's words."""
        engine = self.new_engine(patient=True)
        try:
            with explained_faults(), Session(engine) as session:
                yield session
                session.commit()
        finally:
            engine.dispose()

    def migrate(self) -> None:
        """Bring the tables up to this release. Several processes may do so at once."""
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        with self.maintaining() as session:
            if self.is_sqlite:
                session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            else:
                session.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _MIGRATION_LOCK})
            config = Config(attributes={"connection": session.connection()})
            config.set_main_option("script_location", str(shipped_folder("migrations")).replace("%", "%%"))
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise ConfigurationError(
                    "The database was written by a later release of nodulecad"
                ) from error

    def forget_deleted(self, wait_seconds: float = 1) -> None:
        """Empty SQLite's write-ahead log, which still holds the pages of deleted rows.

        That waits for readers and holds up writers, so a long read, such as a backup's, is not waited out.
        """
        if not self.is_sqlite:
            return
        self.holds_deleted_rows = True
        with self._turn_to_write(), _outages(), self.engine.connect() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={wait_seconds * 1000:.0f}")
            try:
                is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={_BUSY_SECONDS * 1000}")
            self.holds_deleted_rows = bool(is_busy)

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        if self.is_sqlite and not self._one_writer.acquire(timeout=_TURN_SECONDS):
            raise UnavailableError("The database is busy")
        try:
            yield
        finally:
            if self.is_sqlite:
                self._one_writer.release()


def add_if_absent(session: Session, table: type[DeclarativeBase], **values: object) -> None:
    dialect = sqlite if session.connection().dialect.name == "sqlite" else postgresql
    session.execute(dialect.insert(table).values(values).on_conflict_do_nothing())


@contextmanager
def explained_faults() -> Iterator[None]:
    """For connecting and for work on whole tables. Only the later lines of a cause can quote a row."""
    try:
        yield
    except exc.DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise UnavailableError(f"The database cannot be used; check DATABASE_URL. {cause}") from error


def _checked(address: str) -> URL:
    try:
        url = make_url(address)
    except (exc.ArgumentError, ValueError):
        raise ConfigurationError("DATABASE_URL is not a URL") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        if find_spec("psycopg") is None:
            raise ConfigurationError("PostgreSQL needs its extra: pip install '.[postgres]' in the checkout")
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise ConfigurationError("DATABASE_URL must name a PostgreSQL database or a SQLite file")
    return url


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
        raise UnavailableError("The database is unavailable") from error
    except exc.InternalError as error:
        if getattr(error.orig, "sqlstate", None) == _READ_ONLY_TRANSACTION:
            raise UnavailableError("The database is read-only") from error
        raise
