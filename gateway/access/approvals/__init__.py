"""A person's yes to one call.

A call that needs approval leaves a row, bound to the caller, the tool and the arguments. People decide on a
page. The caller's identical retry then *claims* the approval, which works once on whichever replica it
reaches. `decisions` has the rules, and `desk` applies them to the database.
"""

from gateway.access.approvals.desk import ApprovalDesk, Asked, Decided, Wanted

__all__ = ["ApprovalDesk", "Asked", "Decided", "Wanted"]
