// Writes ../page/: the App as one file, and the licences of what is in it. With --check it only compares.

import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";

import { build } from "esbuild";

process.chdir(import.meta.dirname);

const { outputFiles, metafile } = await build({
  absWorkingDir: import.meta.dirname,
  entryPoints: ["src/main.ts", "src/style.css"],
  outdir: "out",
  bundle: true,
  minify: true,
  target: "es2022",
  legalComments: "none",
  metafile: true,
  write: false,
});
const built = (suffix) => outputFiles.find((file) => file.path.endsWith(suffix)).text;

// esbuild escapes a closing script tag, but not this, which also changes how HTML reads a script.
if (built(".js").includes("<!--")) throw new Error("The bundle holds <!--, so it cannot be inlined.");

const page = `<!doctype html>
<!-- Built from ../app by \`npm run build\`. The licences of the bundled packages are in LICENSES.txt. -->
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="content-security-policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<title>Toolbooth</title>
<style>${built(".css")}</style>
</head>
<body>
<main><p class="empty">Loading…</p></main>
<script>${built(".js")}</script>
</body>
</html>
`;

function licenceOf(folder) {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  if (!files.length) throw new Error(`${name} has no licence file, so it cannot be shipped.`);
  const texts = files.sort().map((file) => readFileSync(`${folder}/${file}`, "utf8").trim());
  return `===== ${name} ${version} =====\n\n${texts.join("\n\n").replaceAll("\r\n", "\n")}\n`;
}

const bundled = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
const folders = new Set(bundled.flatMap((path) => path.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
const licences = ["app.html contains these packages.\n", ...[...folders].sort().map(licenceOf)].join("\n");

for (const [path, text] of [
  ["../page/app.html", page],
  ["../page/LICENSES.txt", licences],
]) {
  if (!process.argv.includes("--check")) writeFileSync(path, text);
  else if (!existsSync(path) || readFileSync(path, "utf8") !== text) {
    console.error(`${path} does not match its source. Run \`npm run build\` and commit the result.`);
    process.exitCode = 1;
  }
}
