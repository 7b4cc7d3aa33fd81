// Analyzes a shell command and its exit status: which programs ran, which of them are checks, and the outcome of each.

import { createRequire } from 'node:module'
import { asRecord } from '../util/type-guards.ts'
import type { StaticAnalyzer } from './analysis.ts'
import type {
  CheckKind,
  CommandAnalysis,
  CommandEndState,
  CustomCheck,
  ShellKind,
  ShellOutputProvider,
} from './types.ts'

export type {
  CheckKind,
  CheckRun,
  CheckScope,
  CommandAnalysis,
  CommandEndState,
  CustomCheck,
  JointFailure,
  SimpleCommand,
  StashOperation,
} from './types.ts'

export const CHECK_KINDS = ['test', 'lint', 'typecheck', 'build'] as const satisfies CheckKind[]

const EMPTY_ANALYSIS: CommandAnalysis = {
  commands: [],
  checks: [],
  autoFixedKeys: [],
  changesFiles: false,
  changesCode: false,
  isExitNegativeResult: false,
  polls: false,
  resolveResult: () => EMPTY_ANALYSIS,
}

/** Loads the parser and tool tables lazily, because they are half of the code size. */
const loadAnalyzerClass = (): typeof StaticAnalyzer =>
  createRequire(import.meta.filename)('./analysis.ts').StaticAnalyzer

export interface CommandAnalyzer {
  /**
   * `directory` is the initial working directory, so `cd /project && npm test` has the same key as `npm test` run in
   * /project.
   */
  (
    command: string,
    shell: ShellKind,
    end: CommandEndState,
    directory?: string,
    readOutput?: ShellOutputProvider,
  ): CommandAnalysis
  /** Does the part of the analysis of `command` that needs no result, in steps of a few milliseconds. Never throws. */
  prepare(command: string, shell: ShellKind): Iterator<void>
}

export function createCommandAnalyzer(customChecks: readonly CustomCheck[]): CommandAnalyzer {
  let analyzer: StaticAnalyzer | undefined
  const getAnalyzer = () => (analyzer ??= new (loadAnalyzerClass())(customChecks))

  const analyzeCommand: CommandAnalyzer = (command, shell, end, directory = '', readOutput = undefined) => {
    const loadedAnalyzer = getAnalyzer()
    try {
      return loadedAnalyzer.analyzeCommand(command, shell, directory)(end, readOutput)
    } catch (error) {
      // A missing bundle affects every analysis, so the caller must report it.
      if (asRecord(error).code === 'MODULE_NOT_FOUND') throw error
      // A parser error must affect only this analysis, and never propagate to the host.
      return EMPTY_ANALYSIS
    }
  }
  analyzeCommand.prepare = function* (command, shell) {
    try {
      if (!analyzer) {
        createRequire(import.meta.filename)('./bash-parser.ts')
        yield
        getAnalyzer()
        yield
      }
      yield* getAnalyzer().prepareCommand(command, shell)
    } catch {
      // The analysis of the call handles the same error.
    }
  }
  return analyzeCommand
}
