// Static analysis of a command: everything that does not depend on its exit status or output.

import { setLruEntry } from '../util/lru.ts'
import { translateBash } from './bash.ts'
import { createResultResolver } from './command-analysis.ts'
import type { ControlFlowNode } from './control-flow.ts'
import { analyzeExitStatus, type StatusAnalysis } from './exit-status.ts'
import { getBoundedCode, ignoreParseError, MAX_COMMAND_LENGTH, MAX_SCANNED_LENGTH } from './limits.ts'
import { normalizePath } from './paths.ts'
import { markPossibleChecks } from './possible-checks.ts'
import { translatePwsh } from './pwsh.ts'
import { type CommandEffects, type ParsedCheck, TranslationScope, type TranslatorConfig } from './scope.ts'
import type { CommandAnalysis, CustomCheck, ShellKind } from './types.ts'
import { findUntrackedCommand, INTERPRETER } from './untracked-effects.ts'
import { warmUpOutputAnalysis, warmUpParser } from './warm-up.ts'

/** Matches a file write in an inline program, such as a here-document for `python -`. */
const INLINE_FILE_WRITE =
  /\b(?:write_text|writeFileSync|writeFile|writeTextFile|File\.write)\(|\bopen\([^()\n]*["'][wa]b?["']/

/** The cache contains the commands that are running, and those with checks, which an agent reruns. */
const MAX_CACHED_COMMANDS = 32

interface Translation {
  shell: ShellKind
  /** The start of the command, with the bodies of its here-documents. */
  code: string
  effects: CommandEffects
  /** Undefined if the command was not fully parsed. */
  root: ControlFlowNode | undefined
}

/** It is shared by all runs of a command, so it must not be mutated. */
interface ParsedCommandLine {
  shell: ShellKind
  effects: CommandEffects
  checks: ParsedCheck[]
  /** Undefined if the command was not fully parsed. */
  statusAnalysis: StatusAnalysis | undefined
}

/** Merges the entries that have the same command, and puts longer commands first. */
function groupCustomChecks(customChecks: readonly CustomCheck[]): TranslatorConfig['customChecks'] {
  const getWords = (command: string) => (command.match(/\S+/g) ?? []).map(normalizePath)
  const groups = Map.groupBy(customChecks, ({ command }) => getWords(command).join(' '))
  groups.delete('')
  return Array.from(groups, ([command, entries]) => ({
    words: command.split(' '),
    kinds: [...new Set(entries.map(({ kind }) => kind))],
  })).sort((a, b) => b.words.length - a.words.length)
}

export class StaticAnalyzer {
  readonly #config: TranslatorConfig
  readonly #cache = new Map<string, ParsedCommandLine>()

  constructor(customChecks: readonly CustomCheck[]) {
    this.#config = {
      customChecks: groupCustomChecks(customChecks),
      translate: (code, shell, scope) => (shell === 'pwsh' ? translatePwsh : translateBash)(code, scope),
    }
  }

  analyzeCommand(command: string, shell: ShellKind, directory = ''): CommandAnalysis['resolveResult'] {
    const commandLine =
      this.#findCommandLine(command, shell) ??
      completeCommandLine(this.#translateCommandLine(command, shell), this.#config)
    if (commandLine.checks.length > 0) this.#cacheCommandLine(command, commandLine)
    else this.#cache.delete(command)
    return createResultResolver(commandLine.effects, commandLine.statusAnalysis, directory)
  }

  /** Parses `command` into the cache, and compiles the code that its analysis needs. */
  *prepareCommand(command: string, shell: ShellKind): Generator<void> {
    yield* warmUpParser(this, shell)
    let commandLine = this.#findCommandLine(command, shell)
    if (!commandLine) {
      const translation = this.#translateCommandLine(command, shell)
      yield
      commandLine = completeCommandLine(translation, this.#config)
    }
    this.#cacheCommandLine(command, commandLine)
    const hasPossibleCheck = commandLine.effects.commands.some(({ possibleCheck }) => possibleCheck)
    if (commandLine.checks.length === 0 && !hasPossibleCheck) return
    yield
    yield* warmUpOutputAnalysis(this, commandLine.checks, hasPossibleCheck)
  }

  #findCommandLine(command: string, shell: ShellKind): ParsedCommandLine | undefined {
    const cached = this.#cache.get(command)
    return cached?.shell === shell ? cached : undefined
  }

  #cacheCommandLine(command: string, commandLine: ParsedCommandLine): void {
    if (command.length <= MAX_COMMAND_LENGTH) setLruEntry(this.#cache, command, commandLine, MAX_CACHED_COMMANDS)
  }

  #translateCommandLine(command: string, shell: ShellKind): Translation {
    const effects: CommandEffects = { commands: [], writes: [], polls: false }
    const { code, isComplete } = getBoundedCode(command)
    const normalizedCode = code.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n')
    const scope = new TranslationScope(this.#config, effects)
    const root = ignoreParseError(() => this.#config.translate(normalizedCode, shell, scope))
    return { shell, code: command.slice(0, MAX_SCANNED_LENGTH), effects, root: isComplete ? root : undefined }
  }
}

function completeCommandLine({ shell, code, effects, root }: Translation, config: TranslatorConfig): ParsedCommandLine {
  const statusAnalysis = root && ignoreParseError(() => analyzeExitStatus(root))
  const interpreterIndex = effects.commands.findLastIndex(({ program }) => INTERPRETER.test(program))
  if (interpreterIndex >= 0 && INLINE_FILE_WRITE.test(code)) effects.writes.push({ index: interpreterIndex })
  effects.untracked = statusAnalysis
    ? findUntrackedCommand(effects.commands, code)
    : { index: effects.commands.length, text: code }
  if (statusAnalysis) markPossibleChecks(effects.commands, code, config)
  const checks = effects.commands.map(({ check }) => check).filter((check) => check !== undefined)
  return { shell, effects, checks, statusAnalysis }
}
