"""The lab's mock Z-Wave locks, seen from the inside and not through the driver."""

import httpx

from tests.support.waiting import until

ENABLED, DISABLED, NOT_OFFERED = 1, 2, 254


class ZWaveLock:
    """One node of tests/lab/zwave-stack.mjs. Its subclasses are the stacks that `Stays` needs."""

    names_slot = True

    def __init__(self, lab, node):
        self.lab, self.node = lab, node
        self.entity_id = f"lock.node_{node}"

    def order(self, order, **body):
        url = f"http://127.0.0.1:3001/{self.node}/{order}"
        return httpx.post(url, json=body, trust_env=False).raise_for_status().json()

    def behave(self, mood):
        """`well`, `silent`, `offline` or `unacknowledging`."""
        self.order("mood", mood=mood)

    def silence(self):
        self.behave("silent")

    def press(self, slot):
        self.press_keypad(slot)

    async def go_offline(self):
        self.behave("offline")
        await self._ping_until("dead")

    async def come_back(self):
        self.behave("well")
        await self._ping_until("alive")

    def _kept(self, prefix):
        kept = self.order("memory").items()
        return {int(k.removeprefix(prefix)): v for k, v in kept if k.startswith(prefix) and v}

    async def _ping_until(self, status):
        def has_it():
            self.lab.call("zwave_js.ping", entity_id=self.entity_id)
            return self.lab.state(f"sensor.node_{self.node}_node_status") == status

        await until(has_it, 60)


class UserCodeLock(ZWaveLock):
    shows_digits = True

    def codes(self):
        return self._kept("UserCode_userCode_")

    def users(self):
        return set(self._kept("UserCode_userIdStatus_"))

    def type_in(self, slot, code, status=ENABLED):
        """As at the keypad of a lock that does not tell the driver."""
        kept = {f"UserCode_userCode_{slot}": code, f"UserCode_userIdStatus_{slot}": status}
        self.order("remember", **kept)

    def add(self, slot, code, status=ENABLED):
        self.type_in(slot, code, status)
        get = {"command_class": 99, "method_name": "get", "parameters": [slot]}
        for _ in range(2):  # Home Assistant hears of the first answer only after its call ends.
            self.lab.call("zwave_js.invoke_cc_api", entity_id=self.entity_id, **get)

    def program(self, slot, code, *, enabled=True):
        self.type_in(slot, code, ENABLED if enabled else DISABLED)

    def press_keypad(self, slot):
        self.order("notify", event=6, bytes=[slot])

    def empty(self):
        for slot in self.users():
            self.add(slot, None, 0)


class UserCredentialLock(ZWaveLock):
    shows_digits = False

    def codes(self):
        pins = self._kept("UserCredential_cred_1_")
        return {slot: pin["credentialData"] for slot, pin in pins.items()}

    def users(self):
        return set(self._kept("UserCredential_user_"))

    def type_in(self, slot, code, user=None):
        """As at the keypad of a lock that does not tell the driver."""
        user, locally = user or slot, {"modifierType": 3, "modifierNodeId": 0}
        person = {"userType": 0, "active": True, "credentialRule": 1, "expiringTimeoutMinutes": 0}
        kept = {
            f"UserCredential_user_{user}": person | locally | {"nameEncoding": 0, "userName": "Me"},
            f"UserCredential_cred_1_{slot}": {"userId": user, "credentialData": code} | locally,
        }
        self.order("remember", **kept)

    def add(self, slot, code, user=None, **more):
        pin = more | {
            "credential_type": "pin_code",
            "credential_data": code,
            "credential_slot": slot,
        }
        self.lab.api.post(
            "/services/zwave_js/set_user?return_response",
            json={"entity_id": self.entity_id, "user_id": user or slot, **pin},
        ).raise_for_status()

    def program(self, slot, code, *, enabled=True):
        self.add(slot, code, active=enabled)

    def press_keypad(self, slot):
        self.order("notify", event=36, bytes=[0, slot, 1, 1, 0, slot])

    def empty(self):
        for user in self.users():
            self.lab.call("zwave_js.delete_user", entity_id=self.entity_id, user_id=user)
