// A matter.js door lock with PINs and users. Arguments: its storage, and where its test roots go.
// Port 5581 is the hand of someone at the lock: POST /NAME with a JSON body calls `hands[NAME]`.
import { Socket } from "node:dgram";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { Endpoint, Environment, ServerNode } from "@matter/main";
import { DoorLockServer } from "@matter/main/behaviors/door-lock";
import { DoorLock } from "@matter/main/clusters/door-lock";
import { DoorLockDevice } from "@matter/main/devices/door-lock";
import { TestCert_PAA_FFF1_Cert, TestCert_PAA_NoVID_Cert } from "@matter/main/protocol";

const { CredentialType, LockOperationType, LockState, OperationSource, UserStatus } = DoorLock;
const [storage, roots] = process.argv.slice(2);

writeFileSync(`${roots}/test-vendor.der`, TestCert_PAA_FFF1_Cert);
writeFileSync(`${roots}/any-vendor.der`, TestCert_PAA_NoVID_Cert);
writeFileSync(`${roots}/complete`, "");
Environment.default.vars.set("storage.path", storage);
Environment.default.vars.set("mdns.networkInterface", "matter0");

// Out of range, its datagrams are lost in both directions, and it says no goodbye.
let inRange = true;
const { emit, send } = Socket.prototype;
Socket.prototype.emit = function (name, ...rest) {
  return (inRange || name !== "message") && emit.call(this, name, ...rest);
};
Socket.prototype.send = function (...given) {
  if (inRange) send.apply(this, given);
  else if (typeof given.at(-1) === "function") setImmediate(given.at(-1), null);
};

let failing = [];
const writes = [];
const Pins = DoorLockServer.with("PinCredential", "User");

class WatchedLock extends Pins {}
for (const command of ["getCredentialStatus", "getUser", "setCredential", "clearCredential", "clearUser"]) {
  WatchedLock.prototype[command] = function (request) {
    if (!command.startsWith("get")) writes.push(command);
    if (failing.includes(command)) throw new Error(`${command} fails on request`);
    return Pins.prototype[command].call(this, request);
  };
}

const lock = new Endpoint(DoorLockDevice.with(WatchedLock), {
  id: "door",
  doorLock: {
    lockState: LockState.Locked,
    lockType: DoorLock.LockType.DeadBolt,
    actuatorEnabled: true,
    operatingMode: DoorLock.OperatingMode.Normal,
    numberOfTotalUsersSupported: 12,
    numberOfPinUsersSupported: 12,
    numberOfCredentialsSupportedPerUser: 3,
    credentialRulesSupport: { single: true },
    minPinCodeLength: 4,
    maxPinCodeLength: 8,
    wrongCodeEntryLimit: 5,
    userCodeTemporaryDisableTime: 10,
  },
});
const node = await ServerNode.create({
  id: "lock",
  // Reports come often, so that their absence is soon noticed.
  network: { subscriptionOptions: { minInterval: 1000, maxInterval: 2000, randomizationWindow: 0 } },
  commissioning: { passcode: 20202021, discriminator: 3840 },
  basicInformation: { vendorId: 0xfff1, productId: 0x8000, nodeLabel: "Matter door" },
});
await node.add(lock);
await node.start();

const digits = (door, pin) => Buffer.from(door.auth.decrypt(pin.credentialData)).toString();
const userOf = (door, slot) =>
  door.state.users.find((user) => user.credentials.some((each) => each.credentialIndex === slot));

function report(door, lockOperationType, operationSource, by = {}) {
  const nobody = { userIndex: null, credentials: null, fabricIndex: null, sourceNode: null };
  door.events.lockOperation.emit({ lockOperationType, operationSource, ...nobody, ...by }, door.context);
}

const hands = {
  /** Its PINs by index, its users with the indexes of theirs, and every write that it was sent. */
  held: (door) => ({
    codes: Object.fromEntries(door.state.credentials.map((pin) => [pin.credentialIndex, digits(door, pin)])),
    users: Object.fromEntries(
      door.state.users.map((user) => [user.userIndex, user.credentials.map((each) => each.credentialIndex)]),
    ),
    writes,
  }),

  /** Add a PIN as the maker's app would: for a new user, or for the one who has the PIN `beside`. */
  program(door, { slot, code, beside }) {
    const userIndex = beside ? userOf(door, beside).userIndex : door.auth.findAvailableUserIndex(12);
    const user = door.auth.findUser(userIndex);
    const credentials = [...(user?.credentials ?? []), { credentialType: CredentialType.Pin, credentialIndex: slot }];
    door.auth.addCredential(CredentialType.Pin, slot, Buffer.from(code), 1);
    if (user) return door.auth.replaceUser(userIndex, { ...user, credentials });
    door.auth.addUser({
      userIndex,
      credentials,
      userName: "",
      userUniqueId: null,
      userStatus: UserStatus.OccupiedEnabled,
      userType: DoorLock.UserType.UnrestrictedUser,
      credentialRule: DoorLock.CredentialRule.Single,
      creatorFabricIndex: 1,
      lastModifiedFabricIndex: 1,
      expiringUserExpiresAt: null,
    });
  },

  disable(door, { slot }) {
    const user = userOf(door, slot);
    door.auth.replaceUser(user.userIndex, { ...user, userStatus: UserStatus.OccupiedDisabled });
  },

  /** Type a code, and say whether the door opened. */
  type(door, { code }) {
    const pin = door.state.credentials.find((each) => digits(door, each) === code);
    const user = pin && userOf(door, pin.credentialIndex);
    if (user?.userStatus !== UserStatus.OccupiedEnabled) return false;
    const credentials = [{ credentialType: CredentialType.Pin, credentialIndex: pin.credentialIndex }];
    report(door, LockOperationType.Unlock, OperationSource.Keypad, { userIndex: user.userIndex, credentials });
    door.state.lockState = LockState.Unlocked;
    return true;
  },

  /** Answer these commands with an error from now on. */
  fail(_, { commands }) {
    failing = commands;
  },

  radio(_, { on }) {
    inRange = on;
  },

  reset(door) {
    Object.assign(door.state, { users: [], credentials: [], lockState: LockState.Locked });
    report(door, LockOperationType.Lock, OperationSource.Manual);
    failing = [];
    inRange = true;
    writes.length = 0;
  },
};

createServer(async (request, response) => {
  const given = request.method === "POST" ? await json(request) : {};
  try {
    const answer = await lock.act(async ({ doorLock }) => {
      await doorLock.context.transaction.addResources(doorLock);
      await doorLock.context.transaction.begin();
      return JSON.stringify(hands[request.url.slice(1)](doorLock, given) ?? null);
    });
    response.end(answer);
  } catch (error) {
    response.writeHead(500).end(error.stack);
  }
}).listen(5581, "127.0.0.1");
