// Finds the commands that are not recognized checks, but may run one: scripts, tasks, unknown programs and Git hooks.

import { runsGitHook } from './git-hooks.ts'
import { translateInvocation } from './invocation.ts'
import { ignoreParseError } from './limits.ts'
import { canPrintStoredText } from './output/view.ts'
import { getProgramName, isProjectProgram, isTemporaryPath, MAX_PATH_LENGTH, resolvePath } from './paths.ts'
import { type ParsedCommand, type PossibleCheck, TranslationScope, type TranslatorConfig } from './scope.ts'
import { suggestCheckKind, TEMPORARY_DIRECTORY_NAME } from './task-names.ts'
import { findDevelopmentTool, findUtility } from './tools/index.ts'
import { hasUntrackedEffects, isInlineProgram } from './untracked-effects.ts'

/** A wrapped command is searched for among this many words, and translated at most `MAX_TRANSLATIONS` times in a line. */
const MAX_WRAPPER_WORDS = 12
const MAX_TRANSLATIONS = 8
/** The program's name, its subcommand and its task. */
const MAX_NAME_WORDS = 3

/** The APIs with which an inline program starts another program or a test runner. */
const PROCESS_API =
  /\b(?:subprocess|child_process|os\.system|(?:pytest|unittest)\.main|TextTestRunner|spawn(?:Sync)?\()/
/** Subcommands that manage packages or print stored text. Their operands may name a tool that they do not run. */
const NON_RUNNING_SUBCOMMAND =
  /^(?:(?:un|re)?install|i|add|remove|upgrade|update|sync|which|info|help|logs?|show|view|cat|diff|search|grep|explain|status|list|read|capture|capture-pane|peek|tail|restore|activate|deploy|mutate)$/
/** Cmdlets that change the session or files. */
const NON_RUNNING_PROGRAM = /^(?:import|export|set|new|add|remove|clear)-\w+$/
const TEMPORARY_DIRECTORY = /\b(?:scratch(?:pad)?|te?mp|mktemp)\b/i
const PROGRAM_VARIABLE = /^\$\{?(?:env:)?([a-z\d]{1,20})(?:_?(?:bin|cmd|exe|path))?\}?$/i
/** A program that is given a log probably prints it. */
const NON_RUNNING_ARGUMENT = /\.(?:log|output)$|^--(?:diff|dry-run|help)$/
const OPTION_WITH_VALUE = /^--\w[^=]*$/
const SUBCOMMAND = /^[a-z][\w:-]{0,63}$/i

/** A path that starts with a variable is assumed to be temporary if the command line, `code`, names such a directory. */
function isScratchProgram({ words, directory }: ParsedCommand, code: string): boolean {
  if (isTemporaryPath(directory)) return true
  // The program may be an operand, as in `go run main.go` and `$PYTHON main.py`.
  const path = words[words[1] === 'run' ? 2 : PROGRAM_VARIABLE.test(words[0] ?? '') ? 1 : 0] ?? ''
  if (!isProjectProgram(path)) return false
  const fullPath = resolvePath(directory, path)
  if (fullPath.startsWith('$')) return isTemporaryPath(fullPath) || TEMPORARY_DIRECTORY.test(code)
  return isTemporaryPath(fullPath) || TEMPORARY_DIRECTORY_NAME.test(fullPath.split('/').at(-2) ?? '')
}

/** Sets `possibleCheck` on each of `commands` that may run a check. `code` is the command line. */
export function markPossibleChecks(commands: readonly ParsedCommand[], code: string, config: TranslatorConfig): void {
  let translationCount = 0
  let usesProcessApi: boolean | undefined

  /** Returns the recognized check that `words` end with, as in `unknown-wrapper -- pytest tests`. */
  function findWrappedCheck(words: string[], directory: string): ParsedCommand | undefined {
    for (const [index, word] of words.slice(0, MAX_WRAPPER_WORDS).entries()) {
      const name = word.length > MAX_PATH_LENGTH ? '' : getProgramName(word)
      if (!findDevelopmentTool(name) && !findUtility(name)?.tool.tasks) continue
      // A tool's name may be only an operand, as in `man make` and `--runner jest`.
      const previous = words[index - 1] ?? '--'
      const isOperand =
        OPTION_WITH_VALUE.test(previous) || (index === words.length - 1 && previous !== '--' && previous !== '-m')
      if (isOperand || ++translationCount > MAX_TRANSLATIONS) continue
      const scope = new TranslationScope(config, { commands: [], writes: [], polls: false })
      scope.directory = directory
      ignoreParseError(() => translateInvocation(words.slice(index), scope))
      const wrappedCommand = scope.effects.commands.find(({ check }) => check)
      if (wrappedCommand) return wrappedCommand
    }
    return undefined
  }

  function findPossibleCheck(command: ParsedCommand): PossibleCheck | undefined {
    const { program, directory, autoFixes, task } = command
    if (autoFixes) return task ? {} : undefined
    if (program === 'git') return command.unclassified && runsGitHook(command) ? { isHook: true } : undefined
    if (!(command.unclassified ? hasUntrackedEffects(command) : isInlineProgram(command))) return undefined
    const [first = '', ...args] = command.words
    // A variable is usually named after its program, as `$PYTHON` and `$RUFF_BIN` are.
    const variableName = PROGRAM_VARIABLE.exec(first)?.[1]?.toLowerCase()
    const words = [variableName ?? first, ...args]
    const namedCommand = variableName ? { ...command, program: variableName } : command
    // `ssh` runs its operands on another host, even if it reads a pipe.
    if (canPrintStoredText(namedCommand) || namedCommand.program === 'ssh') return undefined
    const subcommands = args.filter((word) => SUBCOMMAND.test(word)).slice(0, MAX_NAME_WORDS - 1)
    if (subcommands.some((word) => NON_RUNNING_SUBCOMMAND.test(word))) return undefined
    // A known tool was already translated from its first word.
    const wrappedCommand = findDevelopmentTool(program) ? undefined : findWrappedCheck(words, directory)
    if (wrappedCommand) return { kind: wrappedCommand.check?.kind, wrappedCommand }
    if (isInlineProgram(namedCommand) || command.hasHereDocument) {
      usesProcessApi ??= PROCESS_API.test(code)
      return usesProcessApi ? {} : undefined
    }
    if (
      NON_RUNNING_PROGRAM.test(program) ||
      args.some((word) => NON_RUNNING_ARGUMENT.test(word)) ||
      first.startsWith('$(')
    )
      return undefined
    if (isScratchProgram(command, code) || command.pipelineHead) return undefined
    return { kind: suggestCheckKind([program, ...subcommands]) }
  }

  for (const command of commands) {
    const possibleCheck = findPossibleCheck(command)
    if (possibleCheck) command.possibleCheck = possibleCheck
  }
}
