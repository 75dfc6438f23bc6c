import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/target/", "**/dist/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["host/js/**", "examples/{page,lua-repl}/**"], languageOptions: { globals: globals.browser } },
  // These run in the scope of Emscripten's output, and `tsc` checks their names.
  { files: ["toolchain/cc/emscripten/**", "tests/guests/emscripten/*.js"], rules: { "no-undef": "off" } },
  { files: ["host/js/test/pages/processor.js"], languageOptions: { globals: globals.audioWorklet } },
];
