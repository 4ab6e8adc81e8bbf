// Writes down the calls of changed functions, and tries the inputs near them that the host names,
// on copies of the arguments. `calls.py` and `values.py` explain the notes.
"use strict";
const { AsyncLocalStorage } = require("async_hooks");
const children = require("child_process");
const { createHash } = require("crypto");
const { appendFileSync } = require("fs");
const { types } = require("util");
const vm = require("vm");

const { GREENPROOF_RUN: folder } = process.env;
const MOST_CALLS = 2000, MOST_PARTS = 1000, DEEPEST = 8, MILLISECONDS = 300, MOST_ENDLESS = 8;
const trying = new AsyncLocalStorage();
const watched = new Map();
const limited = { script: new vm.Script("work()"), context: vm.createContext({}) };

function watch(path, name, near, self, args, plain) {
  const id = `${path} ${name}`;
  if (!watched.has(id)) watched.set(id, { seen: new Set(), calls: 0, near: JSON.parse(near) });
  const state = watched.get(id);
  const all = self === undefined ? args : [self, ...args];
  const call = (values) => (self === undefined ? plain(...values) : plain.call(...values));
  const attempt = trying.getStore();
  if (attempt && attempt.inner.length < 200) attempt.inner.push(digest(describeCall(all)));
  if (attempt || state.isInside || state.calls++ > MOST_CALLS) return call(all);
  const given = describeCall(all);
  const key = `${digest(given)} 1`;
  if (state.seen.has(key)) return call(all);
  state.seen.add(key);

  const note = (number, facts) => {
    const line = JSON.stringify(["calls", "", path, 0, { function: name, key, near: number, ...facts }]);
    appendFileSync(`${folder}/notes`, `${line}\n`);
  };
  const wanted = state.near[` ${id} ${key}`] ?? [];
  const original = wanted.length ? copy(all) : [];
  state.isInside = true;
  try {
    return observe(call, all, (facts) => note(null, facts));
  } finally {
    state.isInside = false;
    tryNear(call, original, wanted, note);
  }
}

function observe(call, values, note) {
  const given = describeCall(values);
  const finish = (outcome) => note({ given, after: describeCall(values), ...outcome });
  const fail = (error) => finish({ raised: error?.constructor?.name ?? "Error", result: describe(error?.message) });
  let result;
  try {
    result = call(values);
  } catch (error) {
    fail(error);
    throw error;
  }
  if (types.isPromise(result)) result.then((value) => finish({ result: describe(value) }), fail);
  else finish({ result: describe(result) });
  return result;
}

function tryNear(call, original, wanted, note) {
  let endless = 0;
  for (const [number, edits] of wanted.entries()) {
    if (endless >= MOST_ENDLESS) return;
    const attempt = { inner: [] };
    let given;
    try {
      const values = edits.reduce((all, edit) => edited(all, ...edit), copy(original));
      given = describeCall(values);
      limited.context.work = () => observe(call, values, (facts) => attempt.acted || note(number, { ...facts, inner: attempt.inner }));
      trying.run(attempt, () => limited.script.runInContext(limited.context, { timeout: MILLISECONDS }));
    } catch (error) {
      if (error?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT" && ++endless) note(number, { given, endless: true });
    }
  }
}

function describeCall(values) {
  return { kind: "call", items: Array.from(values, (value) => describe(value)), fields: {} };
}

function describe(value, around = [], budget = { left: MOST_PARTS }) {
  const inner = (part) => describe(part, [...around, value], budget);
  if (value === null || ["boolean", "string"].includes(typeof value) || Number.isFinite(value)) return value;
  if (typeof value === "function") return { kind: "function" };
  if (typeof value !== "object" || types.isRegExp(value)) return { kind: "other", text: String(value) };
  if (budget.left-- < 0 || around.length > DEEPEST || around.includes(value) || types.isProxy(value)) return { kind: "cut" };
  if (types.isDate(value)) return { kind: "countable", text: `new Date(${JSON.stringify(value)})` };
  if (isContainer(value)) {
    const items = Array.from(value);
    const kind = types.isMap(value) ? "dict" : types.isSet(value) ? "set" : "list";
    return { kind, items: items.slice(0, MOST_PARTS).map(inner), size: items.length };
  }
  const fields = ownValues(value).map(([name, part]) => [name, inner(part)]);
  const name = value.constructor?.name ?? "Object";
  return { kind: name === "Object" ? "record" : "object", name, fields: Object.fromEntries(fields) };
}

function isContainer(value) {
  return Array.isArray(value) || types.isMap(value) || types.isSet(value) || types.isTypedArray(value);
}

// Without running a getter.
function ownValues(value) {
  const properties = Object.entries(Object.getOwnPropertyDescriptors(value));
  return properties.filter(([, one]) => one.enumerable && "value" in one).map(([name, one]) => [name, one.value]);
}

function refilled(container, items) {
  const kind = container.constructor;
  return kind.from ? kind.from(items) : new kind(items);
}

// What cannot be copied is shared, or else makes the first attempt differ from the test's call.
function copy(value, copies = new Map()) {
  if (value === null || typeof value !== "object" || types.isRegExp(value) || types.isProxy(value)) return value;
  if (copies.has(value)) return copies.get(value);
  if (types.isDate(value)) return new value.constructor(value);
  copies.set(value, isContainer(value) ? value : Object.create(Object.getPrototypeOf(value)));
  if (isContainer(value)) copies.set(value, refilled(value, Array.from(value, (item) => copy(item, copies))));
  for (const [name, part] of isContainer(value) ? [] : ownValues(value)) {
    Object.defineProperty(copies.get(value), name, { value: copy(part, copies), writable: true, enumerable: true, configurable: true });
  }
  return copies.get(value);
}

function edited(value, [step, ...rest], how, operand) {
  if (typeof step === "string") return Object.assign(value, { [step]: edited(value[step], rest, how, operand) });
  if (step === undefined && how === "set") return operand;
  if (step === undefined && how === "shift") return new value.constructor(+value + operand * 86400000);
  const items = Array.from(value);
  if (step === undefined) return refilled(value, operand.map((place) => items[place]));
  items[step] = edited(items[step], rest, how, operand);
  return refilled(value, items);
}

function digest(value) {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 10);
}

// A made-up argument may be any process id or command.
const acts = [[process, "kill"], [process, "exit"], [children.ChildProcess.prototype, "spawn"]];
for (const [owner, name] of [...acts, ...["spawnSync", "execSync", "execFileSync"].map((name) => [children, name])]) {
  const plain = owner[name];
  owner[name] = function refusing(...args) {
    if (!trying.getStore()) return plain.apply(this, args);
    trying.getStore().acted = true;
    throw new Error(`greenproof does not call ${name} with a made-up argument`);
  };
}
require("module").syncBuiltinESMExports();

globalThis.__greenproofWatch = watch;
const { createContext } = vm;
vm.createContext = (...args) => Object.assign(createContext(...args), { __greenproofWatch: watch });
