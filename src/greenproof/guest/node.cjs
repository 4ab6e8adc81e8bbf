// Every Node process of the check loads this through NODE_OPTIONS. If it is Jest's or Vitest's
// command line, it gets the flags that report each test, choose tests, shuffle and measure coverage.
"use strict";

if (process.env.GREENPROOF_ROOT) require("./sites.cjs");
if (process.env.GREENPROOF_CALLS) require("./calls.cjs");

if (process.env.GREENPROOF_NODE && !process.env.GREENPROOF_OWNER && process.argv[1]) {
  const fs = require("fs");
  const path = require("path");
  const script = fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : "";
  const found = /[/]node_modules[/](?:(jest)(?:-cli)?[/]bin[/]jest\.js|(vitest)[/]vitest\.mjs)$/.exec(script);
  if (found) join(found[1] || found[2], script, fs, path);
  if (script.endsWith("/node_modules/turbo/bin/turbo")) joinTurbo(script, fs, path);
}

function joinTurbo(script, fs, path) {
  // Its strict mode drops our variables but keeps NODE_OPTIONS, so a file there restores them.
  const ours = Object.entries(process.env).filter(([name]) => name.startsWith("GREENPROOF_"));
  const restorer = path.join(process.env.GREENPROOF_RUN, `turbo-${process.pid}.cjs`);
  fs.writeFileSync(
    restorer,
    `if (!process.env.GREENPROOF_RUN) {
      Object.assign(process.env, Object.fromEntries(${JSON.stringify(ours)}));
      process.env.PYTHONPATH = [${JSON.stringify(path.dirname(__dirname))}, process.env.PYTHONPATH].filter(Boolean).join(":");
    }`,
  );
  process.env.NODE_OPTIONS = `--require ${JSON.stringify(restorer)} ${process.env.NODE_OPTIONS}`;

  // Its cache is off by TURBO_CACHE, which these flags would overrule or clash with.
  const end = process.argv.includes("--") ? process.argv.indexOf("--") : process.argv.length;
  const kept = process.argv.slice(0, end).filter((word, at, words) => {
    const isCacheFlag = /^--(cache|no-cache|remote-only|remote-cache-read-only)(=|$)/.test(word);
    return !isCacheFlag && words[at - 1] !== "--cache";
  });
  // Older ones do not know that variable.
  if (versionAt(path.dirname(path.dirname(script)), path) < 203) {
    process.env.TURBO_FORCE = "true";
    if (kept.includes("run")) kept.push("--no-cache");
  }
  process.argv.splice(0, end, ...kept);
}

function versionAt(home, path) {
  const [major, minor] = require(path.join(home, "package.json")).version.split(".").map(Number);
  return major * 100 + minor;
}

function join(runner, script, fs, path) {
  // Whatever its tests start is not the check.
  process.env.GREENPROOF_OWNER = "1";
  const asked = JSON.parse(process.env.GREENPROOF_NODE);
  const folder = process.env.GREENPROOF_RUN;
  const has = (flag) => process.argv.some((word) => flag.test(word));
  const isJest = runner === "jest";
  const flags = [];

  // Each package of a monorepo starts a runner of its own, perhaps at the same time.
  const name = `${runner}-${process.hrtime.bigint()}-${process.pid}`;
  const results = path.join(folder, `${name}.results`);
  if (isJest && !has(/^--output-?file/i)) flags.push("--json", `--outputFile=${results}`);
  if (!isJest && !has(/^--outputFile(=|$|\.json)/)) {
    // First, so that the results are written even if a later reporter crashes.
    flags.push("--reporter=json", `--outputFile.json=${results}`);
    if (!has(/^--reporter/)) flags.push(`--reporter=${path.join(__dirname, "vitest.mjs")}`, "--reporter=default");
  }

  // Before version 3, Vitest would wait for changes although nobody is at a terminal.
  if (!isJest && !has(/^(run|watch|dev|list|--run|--no-watch|-w|--watch(=.*)?)$/)) flags.push("--run");

  if (asked.names && !has(/^(-t|--test-?name-?pattern)/i)) {
    const files = isJest ? asked.files.map(escape) : asked.files;
    const names = asked.names.map((name) => name.split(" > ").map(escape).join("( > | )").replace(/<now>|<secret:[^>]+>|(\\\*){3}/g, ".*"));
    // Early releases of Vitest 2 put a space before the name.
    flags.push(`--testNamePattern=^ ?(${names.join("|")})$`, ...files);
  }

  const home = isJest ? path.dirname(path.dirname(script)) : path.dirname(script);
  const canShuffle = versionAt(home, path) >= (isJest ? 2905 : 200);
  if (asked.shuffle && canShuffle && !has(/^--(seed|randomize|sequence)/)) {
    const seed = asked.shuffle % 2 ** 31;
    flags.push(...(isJest ? ["--randomize", `--seed=${seed}`] : ["--sequence.shuffle.tests", `--sequence.seed=${seed}`]));
    fs.writeFileSync(path.join(folder, "shuffled"), "");
  }

  const provider = ["v8", "istanbul"].find((name) => isInstalled(`@vitest/coverage-${name}`, [home, process.cwd()]));
  if (asked.cover && (isJest || provider)) {
    // Vitest empties this folder first.
    const reports = path.join(folder, "t", `greenproof-${name}`);
    if (isJest) flags.push("--coverage", `--coverageDirectory=${reports}`, "--coverageReporters=json");
    else flags.push("--coverage.enabled", `--coverage.provider=${provider}`, `--coverage.reportsDirectory=${reports}`, "--coverage.reporter=json", "--coverage.reportOnFailure");
    process.on("exit", () => {
      const report = path.join(reports, "coverage-final.json");
      if (fs.existsSync(report)) fs.writeFileSync(path.join(folder, `${name}.covered`), asLcov(JSON.parse(fs.readFileSync(report))));
    });
  }

  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...flags);
}

// A workspace's packages may have been hoisted to any folder above.
function isInstalled(name, paths) {
  try {
    return Boolean(require.resolve(`${name}/package.json`, { paths }));
  } catch (error) {
    return error.code !== "MODULE_NOT_FOUND";
  }
}

// The runners' own LCOV has relative paths, which are alike in two packages.
function asLcov(files) {
  const records = Object.entries(files).map(([file, { statementMap, s: hits }]) => {
    const lines = Object.entries(statementMap).map(([id, { start }]) => `DA:${start.line},${hits[id]}\n`);
    return `SF:${file}\n${lines.join("")}end_of_record\n`;
  });
  return records.join("");
}

function escape(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
