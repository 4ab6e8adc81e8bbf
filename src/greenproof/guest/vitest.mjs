// A reporter on Vitest's command line displaces those of its config, and one of those may be what
// fails the run. This reporter puts the project's own back.
import { realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const BUILT_IN = /^(default|basic|verbose|dot|tree|agent|minimal|json|junit|html|blob|tap|tap-flat|hanging-process|github-actions)$/;
const OURS = /[/]greenproof_guest[/]vitest\.mjs$/;

export default class {
  async onInit(vitest) {
    for (const entry of await configured(vitest)) {
      let [reporter, options = {}] = [entry].flat();
      if (typeof reporter === "string") {
        if (BUILT_IN.test(reporter) || OURS.test(reporter)) continue;
        const module = await (vitest.import?.(reporter) ?? vitest.runner.executeId(reporter));
        reporter = new module.default(options);
      }
      vitest.reporters.push(reporter);
      await reporter.onInit?.(vitest);
    }
  }
}

async function configured(vitest) {
  const { test, root, configFile, mode, inlineConfig } = (vitest.vite ?? vitest.server).config;
  const listed = [test?.reporters ?? []].flat();
  if (!configFile || !listed.flat().some((name) => typeof name === "string" && OURS.test(name))) return listed;
  // Since version 5, the command line's list has overwritten the config's, so that is read again.
  const entry = createRequire(realpathSync(process.argv[1])).resolve("vitest/node");
  const { resolveConfig } = await import(pathToFileURL(entry));
  const again = await resolveConfig({ root, mode, config: configFile, configLoader: inlineConfig.configLoader });
  return again.test.reporters;
}
