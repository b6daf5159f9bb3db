"use strict";

const js = require("@eslint/js");
const globals = require("globals");

const banned = (message, ...properties) => properties.map((property) => ({ property, message }));

module.exports = [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-shadow": "error",
      "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  {
    files: ["src/http/page/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-properties": [
        "error",
        ...banned("Users' text must stay text.", "innerHTML", "outerHTML", "insertAdjacentHTML", "write"),
        ...banned("What was typed must not be kept.", "cookie", "pushState"),
      ],
      // The last three are the window's, and easy to use in place of the page's own.
      "no-restricted-globals": ["error", "localStorage", "sessionStorage", "indexedDB", "alert", "focus", "name"],
    },
  },
  {
    // Some of their functions run in the browser.
    files: ["tests/page/*.js"],
    languageOptions: { sourceType: "commonjs", globals: { ...globals.node, ...globals.browser } },
  },
];
