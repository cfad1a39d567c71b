"""Which of the names on a page lead to a person's own page."""

from gateway.console.pages.page import Parts
from gateway.console.pages.site import Visit


async def people_with_a_page(parts: Parts, visit: Visit) -> set[str]:
    """Return the names to link. The trail also names commands' users, and people who have been removed."""
    if not (visit.user.admin and parts.current.config.auth.enabled):
        return set()
    accounts = await parts.store.reading.run(parts.store.users.all, owner=visit.user.id)
    return {account.name for account in accounts}
