"""A backup is a zip file: every table as of one moment, and the register of withdrawals."""

import os
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec

from alerts import planning
from detectors.records.errors import LowtideError
from lowtide.people import withdrawal
from lowtide.people.register import Register
from lowtide.settings import Settings
from store import audit, backups, holdings, withdrawals
from store.database import Connection, Database

_MANIFEST = "backup.json"
_REGISTER = "withdrawals/"
_MAX_SMALL_BYTES = 2**20
_ENCRYPTED = 0x1


class _Manifest(msgspec.Struct):
    made_at: datetime
    tables: backups.Layout


@dataclass(frozen=True)
class Restored:
    made_at: datetime
    withdrawn_again: int
    """People in the backup who have withdrawn since, and so were left out."""
    not_in_backup: list[str]
    """Accounts that were enrolled after it was made, and have to be enrolled again."""
    register_was_empty: bool
    """If so, nothing here could know of a withdrawal since the backup."""


def back_up(
    settings: Settings, database: Database, file: Path, *, actor: str, now: datetime
) -> None:
    """Safe beside a running monitor. `file` appears whole or not at all."""
    if file.exists():
        raise LowtideError(f"{file} exists. Give the name of a new file.")
    if not file.parent.is_dir():
        raise LowtideError(f"There is no folder {file.parent}. Make it first.")
    register = Register(settings)
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=f"{file.name}.partial-") as folder:
        draft = Path(folder) / file.name
        draft.touch(0o600)
        with (
            zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
            database.transaction() as connection,
        ):
            backups.freeze(connection)
            audit.record(connection, actor=actor, action="backup.made", now=now)
            tables = backups.layout(connection)
            archive.writestr(_MANIFEST, msgspec.json.encode(_Manifest(now, tables)))
            for table, columns in tables.items():
                with archive.open(f"tables/{table}", "w", force_zip64=True) as member:
                    backups.copy_out(connection, table, columns, member)
            for name in register.names():
                archive.writestr(_REGISTER + name, (register.folder / name).read_bytes())
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.rename(file)


def restore(
    settings: Settings, database: Database, file: Path, *, actor: str, now: datetime
) -> Restored:
    """Replace all that the database holds, in one transaction."""
    register = Register(settings)
    try:
        with zipfile.ZipFile(file) as archive, database.transaction() as connection:
            _check_packing(archive, file)
            manifest = msgspec.json.decode(_small(archive, _MANIFEST), type=_Manifest)
            for each in withdrawals.every(connection):
                register.write(each)
            register_was_empty = not register.receipts()
            _load(connection, archive, manifest)
            for name in archive.namelist():
                if name.startswith(_REGISTER):
                    register.keep(name.removeprefix(_REGISTER), _small(archive, name))
            erased = withdrawal.catch_up(settings, connection, now)
            planning.reschedule(connection, now)  # accounts keep the groups that they have now
            lost = backups.lost_accounts(connection)
            detail = {"made_at": manifest.made_at}
            audit.record(connection, actor=actor, action="backup.restored", now=now, detail=detail)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, msgspec.DecodeError):
        raise LowtideError(
            f"{file} is not a whole backup from `lowtide backup`. Nothing was changed."
        ) from None
    holdings.rewrite(database, {table for rows in erased for table in rows})
    return Restored(manifest.made_at, len(erased), lost, register_was_empty)


def _check_packing(archive: zipfile.ZipFile, file: Path) -> None:
    """A zip that another program has packed again may be one that Python cannot open."""
    for member in archive.infolist():
        if member.flag_bits & _ENCRYPTED:
            fault = "is protected by a password"
        elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            fault = "has been compressed in another way"
        else:
            continue
        raise LowtideError(
            f"{file} {fault}. Unpack it, and restore the zip as `lowtide backup` wrote it. "
            "Nothing was changed."
        )


def _load(connection: Connection, archive: zipfile.ZipFile, manifest: _Manifest) -> None:
    tables = backups.layout(connection)
    if manifest.tables != tables:
        raise LowtideError(
            "This backup has other tables than this database. Restore it into an empty database "
            "with the version of lowtide that made it, and then upgrade."
        )
    if backups.other_clients(connection):
        raise LowtideError(
            "Something else is using the database. Stop `lowtide run` on every host, then restore."
        )
    with backups.refilling(connection, tables):
        for table, columns in tables.items():
            with archive.open(f"tables/{table}") as member:
                backups.copy_in(connection, table, columns, member)
    backups.carry_over(connection)


def _small(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > _MAX_SMALL_BYTES:
        raise zipfile.BadZipFile
    return archive.read(name)
