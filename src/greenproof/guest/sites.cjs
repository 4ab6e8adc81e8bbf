// Folder listings in another order, and Math.random replayed. `sites.py` explains the values.
"use strict";
const fs = require("fs");
const vm = require("vm");
const { createHash } = require("crypto");

const { GREENPROOF_ROOT: root, GREENPROOF_RUN: folder } = process.env;
const append = fs.appendFileSync;
const noted = new Set();
// A stack takes long to make, so a program that draws in a hot loop goes on with its last site.
const MOST_STACKS = 2000;
// Jest maps lines back to the source only for the errors of its test's own realm.
let RealmError = Error;

function projectLines() {
  const limit = RealmError.stackTraceLimit;
  RealmError.stackTraceLimit = 50;
  const { stack } = new RealmError();
  RealmError.stackTraceLimit = limit;
  const frames = String(stack).split("\n").map((text) => /(?:\(|at (?:async )?)(?:file:\/\/)?(\/.*?):(\d+):\d+\)?$/.exec(text));
  return frames
    .filter((found) => found && found[1].startsWith(root) && !found[1].includes("/node_modules/"))
    .map(([, file, line]) => ({ path: file.slice(root.length), line: Number(line) }));
}

function visit(dimension, value, what, lines = projectLines(), tag = "") {
  if (!lines.length) return null;
  const { path, line } = lines[0];
  const site = `${path.replaceAll(",", "%2C")}:${line}${tag}`;
  if (!noted.has(dimension + site)) {
    noted.add(dimension + site);
    append(`${folder}/notes`, `${JSON.stringify([dimension, "", path, line, { site, what }])}\n`);
  }
  const [, way, chosen] = /^([^@]*)(?:@(.*))?$/s.exec(value);
  const isChosen = chosen === undefined || chosen.split(",").includes(site);
  return { site, way, isChosen, testFile: lines.at(-1).path };
}

function digest(...parts) {
  return createHash("sha256").update(parts.join(" ")).digest();
}

function varyListings(value) {
  const begin = () => visit("directory_order", value, "a folder is listed");
  const arranged = (at, entries) => {
    if (!at?.isChosen) return entries;
    const name = (entry) => String(entry.name ?? entry);
    const isShuffled = !["sorted", "reversed"].includes(at.way);
    const key = (entry) => (isShuffled ? digest(at.way, name(entry)).toString("hex") : name(entry));
    const sign = at.way === "reversed" ? -1 : 1;
    return entries.sort((a, b) => (key(a) < key(b) ? -sign : sign));
  };
  const { readdirSync, readdir } = fs;
  const promised = fs.promises.readdir;
  fs.readdirSync = (...args) => arranged(begin(), readdirSync(...args));
  fs.readdir = (...args) => {
    const [at, done] = [begin(), args.pop()];
    return readdir(...args, (error, entries) => (error ? done(error) : done(null, arranged(at, entries))));
  };
  fs.promises.readdir = async (...args) => arranged(begin(), await promised(...args));
  require("module").syncBuiltinESMExports();
}

function varyRandom(value, math) {
  const plain = math.random;
  const draws = new Map();
  let [at, stacks] = [null, 0];
  math.random = function random() {
    if (stacks++ < MOST_STACKS) at = visit("entropy", value, "Math.random");
    const seed = at?.way.split("/")[at.isChosen ? 0 : 1];
    if (!seed) return plain();
    const key = `${at.testFile} ${at.site}`;
    draws.set(key, (draws.get(key) ?? 0) + 1);
    return digest(seed, key, draws.get(key)).readUIntBE(0, 6) / 2 ** 48;
  };
}

const { GREENPROOF_DIRECTORY_ORDER: order, GREENPROOF_ENTROPY: entropy, GREENPROOF_CLOCK: clock } = process.env;
const varyClock = (realm) => require("./clock.cjs")(realm, projectLines, visit);
if (clock) varyClock(globalThis);
if (order) varyListings(order);
if (entropy) varyRandom(entropy, Math);
const { createContext } = vm;
vm.createContext = (...args) => {
  const context = createContext(...args);
  RealmError = vm.runInContext("Error", context);
  if (entropy) varyRandom(entropy, vm.runInContext("Math", context));
  if (clock) varyClock(vm.runInContext("globalThis", context));
  return context;
};
