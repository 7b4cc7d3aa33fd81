// C, C++ and other compiled languages, and language-independent build systems and task runners.

import { createFormatterSpec, type ToolSpec, type ToolTable } from './tool.ts'

const make: ToolSpec = {
  effect: 'build',
  tasks: 'all',
  knownTasks: { test: 'check distcheck', build: 'all' },
  directory: '-C= --directory=',
  selects: '--file|-f=',
}
const testAndBuild: ToolSpec = { commands: { test: 'test', build: 'build' } }

export const native: ToolTable = {
  'make|gmake|mingw32-make|nmake': {
    ...make,
    combinesFlags: true,
    noop: '-n --just-print -q --question -p -v -t',
    inconclusive: '-i --ignore-errors',
  },
  ninja: { ...make, noop: '-n -t' },
  just: {
    tasks: 'all',
    directory: '-d= --working-directory=',
    ignores: '-f= --justfile=',
    noop: '-l -n -s --show --summary',
  },
  'task|go-task': {
    tasks: 'all',
    directory: '-d= --dir=',
    ignores: '-t= --taskfile=',
    noop: '-l -a -n --dry --summary',
  },
  cmake: {
    effectOptions: { build: '--build=' },
    selects: '--build= --preset=',
    ignores: '--config=',
    taskOptions: '--target= -t=',
    knownTasks: make.knownTasks,
  },
  ctest: {
    effect: 'test',
    directory: '--test-dir=',
    selects: '--tests-regex|-R= --exclude-regex|-E= --label-regex|-L= --preset= --rerun-failed',
    ignores: '-C= --build-config=',
    noop: '-N --show-only',
  },
  meson: { directory: '-C=', selects: '--suite=', commands: { test: 'test', compile: 'build' } },
  'bazel|bazelisk buck2': {
    selects: '--test_filter=',
    ignores: '-c=',
    commands: { 'test coverage': 'test', build: 'build' },
  },
  scons: { effect: 'build', noop: '-c -n' },
  'gcc g++ cc c++ clang clang++': {
    effect: 'build',
    effectOptions: { typecheck: '-fsyntax-only' },
    ignores: '-o= -I= -L= -D= -x= -isystem= -include=',
    noop: '-E -v -M -MM -dumpversion -dumpmachine',
  },
  'clang-tidy run-clang-tidy cpplint': { effect: 'lint', ignores: '-p=', fixes: '-fix', noop: '--list-checks' },
  cppcheck: 'lint',
  'clang-format': { effectOptions: { write: '-i', lint: '--Werror -Werror' }, ignores: '--dry-run' },
  valgrind: { wraps: 0 },
  'mage earthly xmake': { tasks: 'all' },
  lefthook: { commands: { run: { tasks: 'first' } } },

  'swift forge cabal stack lake dune gleam': testAndBuild,
  xcodebuild: {
    effect: 'build',
    tasks: 'all',
    selects: '-scheme= -target= -only-testing=',
    ignores: '-project= -workspace= -configuration= -destination= -sdk= -derivedDataPath= -resultBundlePath=',
    noop: '-list -showBuildSettings -showdestinations -showsdks',
  },
  'swift-format': { commands: { lint: 'lint', format: 'other' } },
  'terraform|tofu': { commands: { validate: 'lint', test: 'test', fmt: createFormatterSpec('-check') } },
  'helm buf': { commands: { lint: 'lint' } },
  'stylua nixfmt alejandra taplo': createFormatterSpec('--check'),
  shfmt: { effectOptions: { write: '-w', lint: '-d' } },
  zig: { commands: { test: 'test', build: { effect: 'build', tasks: 'all' }, fmt: createFormatterSpec('--check') } },
  'dart flutter': { commands: { ...testAndBuild.commands, analyze: 'lint' } },
  mix: {
    tasks: 'first',
    commands: {
      'test coveralls': 'test',
      compile: 'build',
      credo: 'lint',
      dialyzer: 'typecheck',
      format: createFormatterSpec('--check-formatted'),
    },
  },
  'shellcheck hadolint yamllint swiftlint tflint ansible-lint luacheck codespell typos': 'lint',
  trunk: { commands: { check: 'lint', fmt: 'write', build: 'build' } },
  'actionlint|github-actionlint zizmor': 'lint',
  vale: { effect: 'lint', noop: '-v', commands: { 'sync ls-config ls-dirs ls-metrics ls-vars': 'other' } },
  luac: { effectOptions: { lint: '-p' } },
  'bats shellspec prove busted': 'test',
}
