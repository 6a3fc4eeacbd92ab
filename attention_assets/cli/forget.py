"""`attention forget`."""

from typing import Annotated

import typer

from attention_assets.cli.build import show_progress
from attention_assets.cli.terminal import Data, console
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder


def forget(
    users: Annotated[list[str], typer.Argument(metavar="USER...", help="Each id, as the log writes it.")],
    data: Data = None,
) -> None:
    """Remove users from every table and file written here, and keep them out of later runs."""
    folder, problem = DataFolder.find(data), None
    with show_progress() as progress:
        from attention_assets.erasure import as_stored, erase_users
        from attention_assets.stages.ingest.store import load_forgotten

        typed, earlier = {as_stored(user): user.strip() for user in users}, load_forgotten(folder)
        progress("erasing")
        found = erase_users(folder, [*typed])
        if found.ids:
            from attention_assets.orchestration.home import wipe_history
            from attention_assets.orchestration.launch import materialize

            wipe_history(folder)
            try:
                materialize(folder, progress=progress)
            except UserError as error:
                problem = error
    if found.ids == typed.keys():
        console.print("Removed from every table and file written here, and kept out of later runs.")
    elif found.ids:
        console.print(f"Erased only some of these ids: {', '.join(typed[user] for user in typed if user in found.ids)}")
    for user in (user for user in typed if user not in found.ids):
        if user in earlier:
            console.print(f"Forgotten already: {typed[user]}")
            continue
        near = f" Did you mean {found.near[user]}?" if user in found.near else ""
        console.print(f"No row matches {typed[user]}, so nothing was erased for it; later runs will keep it out.{near}")
    if files := sorted(file for file in found.files if (folder.root / file).exists()):
        console.print("These files of yours still hold them; so may exports and backups that you made:")
        console.print("\n".join(f"  {file}" for file in files))
    if problem:
        raise UserError(f"Counts still include them until a run succeeds, and this one failed: {problem}")
