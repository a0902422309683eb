"""The lab's Matter lock, as someone who stands at it sees it."""

import httpx

from tests.support.waiting import until, wait_until

QUESTIONS = ("getCredentialStatus", "getUser")

_hand = httpx.Client(
    base_url="http://127.0.0.1:5581", headers={"Connection": "close"}, trust_env=False
)


class MatterDoor:
    entity_id = "lock.matter_door"
    shows_digits = names_slot = False

    def __init__(self, lab):
        self.lab = lab

    def empty(self):
        def is_locked_by_hand():
            seen = self.lab.api.get(f"/states/{self.entity_id}").json()
            return (seen["state"], seen["attributes"].get("changed_by")) == ("locked", "Manual")

        self.do("reset")
        wait_until(is_locked_by_hand, 60)

    async def go_offline(self):
        self.do("radio", on=False)
        await until(lambda: self.lab.state(self.entity_id) == "unavailable", 90)

    async def come_back(self):
        self.do("radio", on=True)
        await until(lambda: self.lab.state(self.entity_id) != "unavailable", 60)

    def do(self, action, **given):
        answer = _hand.post(action, json=given)
        assert answer.is_success, answer.text
        return answer.json()

    def adapter_table(self, folder):
        """Matter's actions need no administrator."""
        (folder / "ha.token").write_text(self.lab.plain_token)
        table = f'type = "homeassistant"\nurl = "{self.lab.url}"\ntoken_file = "ha.token"'
        return f"[adapters.home]\n{table}\n"

    def codes(self):
        return {int(slot): code for slot, code in self.do("held")["codes"].items()}

    def users(self):
        return list(self.do("held")["users"].values())

    def program(self, slot, code, *, enabled=True):
        self.do("program", slot=slot, code=code)
        if not enabled:
            self.do("disable", slot=slot)

    def press(self, slot):
        assert self.do("type", code=self.codes()[slot])

    add, press_keypad = program, press

    def behave(self, mood):
        """`well`, or `silent`: it answers each question about a slot with an error."""
        self.do("fail", commands=QUESTIONS if mood == "silent" else ())

    def silence(self):
        self.behave("silent")
