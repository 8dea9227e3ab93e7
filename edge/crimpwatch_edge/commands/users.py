"""The commands on a station's users."""

from crimpwatch_edge.commands.command import Action, Command, Pin, Question
from crimpwatch_edge.station.state import Role, User
from crimpwatch_edge.station.station import Station
from crimpwatch_edge.station.users import MAX_USERS, find_user, new_user
from crimpwatch_edge.wording import RefusalError, Remark, say
from crimpwatch_shared.recipes import Name


class SignIn(Action, tag="sign_in"):
    """Check the user's PIN, and make them the operator of the context."""

    def apply(self, station: Station, command: Command) -> Remark:
        if command.user is None:
            raise RefusalError("user_unknown", name=self.user)
        context = station.state.current.context | {"operator": command.user.name}
        station.state = station.state.with_current(context=context)
        return say("signed_in", user=command.user.name, role=command.user.role)


class AddUser(Action, tag="add_user"):
    """Also gives a known user another PIN or role."""

    least_role = "engineer"
    name: Name
    new_pin: Pin
    role: Role = "operator"

    def prepare(self, station: Station, command: Command) -> None:
        command.prepared = new_user(self.name, self.role, self.new_pin)

    def apply(self, station: Station, command: Command) -> Remark:
        _replace_user(station, find_user(station.state.common.users, self.name), command.prepared)
        return say("user_added", name=self.name, role=self.role)


class RemoveUser(Action, tag="remove_user"):
    least_role = "engineer"
    name: Name

    def apply(self, station: Station, command: Command) -> Remark:
        user = find_user(station.state.common.users, self.name)
        if user is None:
            raise RefusalError("user_unknown", name=self.name)
        _replace_user(station, user, None)
        return say("user_removed", name=user.name)


class ListUsers(Question, tag="users"):
    def prepare(self, station: Station, command: Command) -> Remark:
        users = [{"name": user.name, "role": user.role} for user in station.state.common.users]
        return say("listed", count=len(users), users=users)


ACTIONS = SignIn, AddUser, RemoveUser, ListUsers


def _replace_user(station: Station, old: User | None, new: User | None) -> None:
    users = tuple(user for user in (*station.state.common.users, new) if user and user is not old)
    if len(users) > MAX_USERS:
        raise RefusalError("too_many_users", most=MAX_USERS)
    if users and not any(user.role == "engineer" for user in users):
        raise RefusalError("no_engineer_left")
    station.state = station.state.with_common(users=users)
