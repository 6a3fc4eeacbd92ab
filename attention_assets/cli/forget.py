"""`attention forget`."""

from typing import Annotated

import typer

from attention_assets.cli.build import show_progress
from attention_assets.cli.options import Data, console
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder


def forget(
    users: Annotated[list[str], typer.Argument(metavar="USER...", help="Each id, as the log writes it.")],
    data: Data = None,
) -> None:
    """Remove users from every table and file written here, and keep them out of later runs."""
    folder = DataFolder.find(data)
    with show_progress() as progress:
        from attention_assets.erasure.erase import erase_users
        from attention_assets.orchestration.history import wipe_history
        from attention_assets.orchestration.launch import materialize

        progress("erasing")
        files = erase_users(folder, [user.strip() for user in users])
        wipe_history(folder)
        try:
            materialize(folder, progress=progress)
            problem = None
        except UserError as error:
            problem = error
    if files:
        console.print("Removed from every table and file written here, and kept out of later runs.")
        console.print("These files of yours still hold them; so may exports and backups that you made:")
        console.print("\n".join(f"  {file}" for file in sorted(files)))
    else:
        console.print("No table had such a user, and later runs will keep them out. Ids are matched exactly.")
    if problem:
        raise UserError(f"Counts still include them until a run succeeds, and this one failed: {problem}")
