"""What an order would download, and whether its server answers."""

from censusgrid.config.catalogue import Extract
from censusgrid.config.downloads import Download, public
from censusgrid.config.fields import undated
from censusgrid.errors import listing
from censusgrid.retrieve.area import Area
from censusgrid.retrieve.cache import Cache, NotCachedError
from censusgrid.retrieve.cropping import window_key
from censusgrid.retrieve.downloads import Remote, at_hand, remotes_of
from censusgrid.retrieve.extracts import absence_key
from censusgrid.retrieve.routes import locate
from censusgrid.retrieve.web import AbsentError, get_range


def availability(order: Download | Extract, area: Area | None, cache: Cache) -> str:
    """Raises if the cache is online and the server lacks what is needed."""
    terms = f" [{order.licence}]" if order.licence else ""
    notes: list[str] = []
    if isinstance(order, Download):
        remotes = remotes_of(order)
    else:
        try:
            if area is None:
                raise NotCachedError
            remotes, notes = locate(order, area, cache)
        except NotCachedError:
            return f"to download, from {public(undated(order.route.url))}{terms}"
    lacking = [
        remote
        for remote in remotes
        if not (area and cache.find(window_key(remote, area)))
        and not (at_hand(remote, cache) or cache.find(absence_key(remote)))
    ]
    if lacking:
        links = listing((remote.link for remote in lacking), 1)
        state = f"to download, {len(lacking):,} of {len(remotes):,} files: {links}"
    else:
        state = "at hand"
    if cache.online:
        notes += _answers(remotes, isinstance(order, Download))
    return "; ".join([state + terms, *notes])


def _answers(remotes: list[Remote], every_one: bool) -> list[str]:
    """Of a product's many files, one that answers shows that the URL is right."""
    links, answers = [link for remote in remotes for link in remote.links()], []
    for link in links:
        try:
            # One byte, since signed URLs often refuse HEAD.
            size = get_range(link, 0, 1)[1].size
        except AbsentError:
            if every_one or link is links[-1]:
                raise
            continue
        answers.append(f"{link} answers" + (f" ({size / 1e6:,.1f} MB)" if size else ""))
        if not every_one:
            break
    return answers
