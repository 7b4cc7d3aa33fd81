// The translation state of one command line: the effects collected so far, the working directory, and the limit
// counters.

import type { ControlFlowNode, ProgramNode, StatusSource } from './control-flow.ts'
import type { CheckCoverage } from './coverage.ts'
import { CommandParseError, MAX_CHECKS, MAX_COMMANDS, MAX_DEPTH, MAX_VARIABLES } from './limits.ts'
import { isInTestDirectory } from './non-code-files.ts'
import { getProgramName, isOutputPath, resolvePath } from './paths.ts'
import type { CheckKind, ShellKind } from './types.ts'

export interface ParsedCheck extends CheckCoverage {
  kind: CheckKind
  /** The tool name and the arguments that select what it checks. */
  identity: string
  /** The tool's name in the tables, with its subcommand: `cargo test`. */
  tool: string
  /** False if the tool's exit status does not indicate a result, as in watch mode. */
  conclusive: boolean
  /** Only an aggregate name such as `ci` makes it a test. */
  mayOmitTests?: boolean
  /** The other kinds that the configuration declares for the same command. */
  otherKinds?: CheckKind[]
}

/** Describes a command that is not a recognized check, but may run one. */
export interface PossibleCheck {
  /** The kind that its name or its arguments suggest. */
  kind?: CheckKind
  /** The recognized check that its trailing words form. */
  wrappedCommand?: ParsedCommand
  /** It is a Git command, which runs checks only through a hook. */
  isHook?: true
}

/** A simple command as parsed, before its outcome is known. */
export interface ParsedCommand {
  program: string
  words: string[]
  /** Absolute, or relative to the initial working directory. */
  directory: string
  check?: ParsedCheck
  possibleCheck?: PossibleCheck
  /** Set if the command rewrites files: the identity of its check-only form, such as `cargo fmt --check`. */
  autoFixes?: string
  /** The command is a script or task that cannot be classified by name. */
  opaque?: true
  /** The tool tables do not describe what the command does. */
  unclassified?: boolean
  /** The name of the task runner task or package script that the command runs. */
  task?: string
  contained?: true
  /** A wrapper such as `timeout` may terminate the command silently. */
  timeLimited?: true
  /** The source of the status that the command prints, as with `echo $?`. */
  printedStatus?: StatusSource
  /** The first command of the pipeline that supplies its stdin. */
  pipelineHead?: ParsedCommand
  hasHereDocument?: true
  /** The command that reads its stdout, or the file that its stdout is written to. */
  stdoutTarget?: ParsedCommand | { file: string; appends: boolean }
  /** Its output in the tool result may be incomplete, or may come from any of several runs. */
  obscured?: true
  /** Its stdout is assigned to a variable, or redirected to an untracked destination. */
  captured?: true
}

export interface FileWrite {
  /** The index of the simple command that writes. */
  index: number
  /** Absolute, or relative to the initial working directory. Undefined if the files are unknown. */
  path?: string
}

export interface CommandEffects {
  commands: ParsedCommand[]
  writes: FileWrite[]
  polls: boolean
  /** The last command that may change files without showing it. `index` is past the last command if parsing failed. */
  untracked?: { index: number; text: string }
  /** A trap sets the exit status. */
  statusReplaced?: true
}

export interface TranslatorConfig {
  customChecks: readonly { words: string[]; kinds: CheckKind[] }[]
  translate(code: string, shell: ShellKind, scope: TranslationScope): ControlFlowNode
}

export class TranslationScope {
  readonly config: TranslatorConfig
  readonly effects: CommandEffects
  directory = ''
  /** The variables that hold a status, by slot. */
  variables: string[] = []
  #directoryStack: string[] = []
  #counters = { commands: 0, checks: 0, depth: 0 }

  constructor(config: TranslatorConfig, effects: CommandEffects) {
    this.config = config
    this.effects = effects
  }

  countCommand(): void {
    if (++this.#counters.commands > MAX_COMMANDS) throw new CommandParseError()
  }

  withNesting(translate: () => ControlFlowNode): ControlFlowNode {
    if (++this.#counters.depth > MAX_DEPTH) throw new CommandParseError()
    const node = translate()
    this.#counters.depth--
    return node
  }

  /** Calls `translate`, then restores the working directory. */
  withIsolatedDirectory(translate: () => ControlFlowNode): ControlFlowNode {
    const { directory } = this
    const directoryStack = [...this.#directoryStack]
    const node = this.withNesting(translate)
    this.directory = directory
    this.#directoryStack = directoryStack
    return node
  }

  /** Changes the working directory. A `path` of `-` returns to the previous one, like `cd -` and `popd`. */
  changeDirectory(path: string): void {
    if (path === '-') this.directory = this.#directoryStack.pop() ?? '$OLDPWD'
    else {
      this.#directoryStack.push(this.directory)
      this.directory = resolvePath(this.directory, path)
    }
  }

  /** Returns the slot for the variable `name`, allocating one unless `MAX_VARIABLES` is reached. */
  allocateSlot(name: string): number | undefined {
    if (!this.variables.includes(name) && this.variables.length < MAX_VARIABLES) this.variables.push(name)
    return this.findSlot(name)
  }

  findSlot(name: string): number | undefined {
    const slot = this.variables.indexOf(name)
    return slot < 0 ? undefined : slot
  }

  /** Records that the next simple command writes `path`, or unknown project files if `path` is undefined. */
  recordWrite(path?: string): void {
    const fullPath = path && resolvePath(this.directory, path)
    // A file such as `testdata/output.txt` holds the expected output of a test.
    const mayBeFixture = fullPath?.endsWith('.txt') && isInTestDirectory(fullPath)
    if (path !== undefined && isOutputPath(path) && !mayBeFixture) return
    const { writes, commands } = this.effects
    writes.push({ index: commands.length, path: fullPath })
  }

  /** Records a simple command, and returns `node` with the index that identifies its outcome. */
  recordCommand(node: ProgramNode, command: Omit<ParsedCommand, 'program'>): ControlFlowNode {
    if (command.check && ++this.#counters.checks > MAX_CHECKS) throw new CommandParseError()
    const index = this.effects.commands.push({ program: getProgramName(command.words[0] ?? ''), ...command }) - 1
    return { ...node, index, printedStatus: command.printedStatus }
  }

  /** Calls `translate`, then calls `visit` with each simple command that it recorded. */
  withCommandVisitor<Result>(translate: () => Result, visit: (command: ParsedCommand) => void): Result {
    const firstIndex = this.effects.commands.length
    const result = translate()
    for (const command of this.effects.commands.slice(firstIndex)) visit(command)
    return result
  }

  /** Translates code whose output cannot be tracked to the tool result, or that may run more than once. */
  withObscuredOutput<Result>(translate: () => Result): Result {
    return this.withCommandVisitor(translate, (command) => {
      command.obscured = true
    })
  }

  /** Translates code whose stdout does not reach the tool result unchanged. */
  withCapturedOutput<Result>(translate: () => Result): Result {
    return this.withCommandVisitor(translate, (command) => {
      command.obscured = command.captured = true
    })
  }
}
