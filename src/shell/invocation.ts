// Resolves a simple command through its wrappers and subcommands to the program or task that it runs.

import { ArgumentParser, buildCheckIdentity, isTargetOperand } from './arguments.ts'
import {
  type ControlFlowNode,
  createAndChain,
  createSequence,
  createUnknownBranch,
  discardStatus,
  FAST_PROGRAM_NODE,
  GENERIC_PROGRAM_NODE,
  PREDICATE_NODE,
  SUCCESS_NODE,
  WAIT_NODE,
} from './control-flow.ts'
import { getCheckCoverage } from './coverage.ts'
import { getProgramName, isProjectProgram, isScriptPath, normalizePath } from './paths.ts'
import type { ParsedCheck, ParsedCommand, TranslationScope } from './scope.ts'
import { parseShellOptions } from './shell-options.ts'
import { classifyTask, inferScriptKind, isAggregateScript, isCheckKind } from './task-names.ts'
import {
  type CompiledToolSpec,
  compileToolSpec,
  findDevelopmentTool,
  findJavaScriptTool,
  findUtility,
} from './tools/index.ts'
import type { ToolEffect, ToolSpec } from './tools/tool.ts'
import type { CheckKind, ShellKind } from './types.ts'

const ASSIGNMENT = /^[A-Za-z_]\w*=/
/** The tool name in the key of a package script, for any package manager. */
const SCRIPT_TOOL_NAME = 'script'
const PROJECT_PATH = /^(?:\.|bin|scripts?)\//
/** Mode affixes to strip: `lint:fix` is the same task as `lint`, and `format:check` the same as `format`. */
const TASK_MODE_AFFIX = /(?<=lint)[:_-]fix$|^fix[:_-](?=lint)|(?<=format|fmt|prettier)[:_-](?:check|fix|write)$/
const CUSTOM_TOOL_SPEC = compileToolSpec('', {})

export function translateInvocation(words: string[], scope: TranslationScope): ControlFlowNode {
  const translator = new InvocationTranslator(scope)
  return translator.recordCommand(translator.translateProgram(words))
}

function startsWithWords(words: string[], prefix: string[]): boolean {
  return prefix.every((expected, index) => {
    const word = words[index] ?? ''
    if (word === expected) return true
    const path = normalizePath(word)
    return path === expected || (index === 0 && (path.endsWith(`/${expected}`) || getProgramName(word) === expected))
  })
}

/** Returns whether `operand` starts a wrapped command, as opposed to naming a task or a file. */
function isWrappedCommand({ tasks, wraps }: ToolSpec, operand: string): boolean {
  const name = getProgramName(operand)
  if (tasks === 'script' && wraps === undefined) return findJavaScriptTool(name) !== undefined || isScriptPath(operand)
  if (tasks !== 'first' || wraps === undefined) return wraps !== undefined
  return (
    isProjectProgram(operand) || findDevelopmentTool(name) !== undefined || classifyTask(operand).effect === 'other'
  )
}

const findKnownEffect = ({ knownTasks }: CompiledToolSpec, task: string) =>
  knownTasks.get(task.replace(/^:(?:.*:)?/, ''))

/** Returns the effect of `task`. `byOption` can override `byName`: with `-DskipTests`, Maven's `verify` only builds. */
function getTaskEffect(
  spec: CompiledToolSpec,
  task: string,
  byName: ToolEffect,
  byOption: ToolEffect | undefined,
  isOptionValue: boolean,
): ToolEffect {
  const effect = findKnownEffect(spec, task) ?? byName
  if (effect === 'test' && spec.tool.tasks) return byOption ?? effect
  // tox environments and cmake targets have the tool's default effect, regardless of their names.
  const usesDefaultEffect = effect === 'other' && isOptionValue && !/^(?:un)?install$|^help$/.test(task)
  return usesDefaultEffect ? (byOption ?? spec.tool.effect ?? effect) : effect
}

class InvocationTranslator {
  readonly #scope: TranslationScope
  readonly #args: ArgumentParser
  /** The wrapped program and its arguments. Wrappers are omitted, because their arguments often contain secrets. */
  #words: string[] = []
  /** The traits that the wrappers and tasks parsed so far set on the wrapped program. */
  readonly #traits: Pick<ParsedCommand, 'opaque' | 'task' | 'contained' | 'timeLimited' | 'obscured'> = {}
  #checkTraits: Pick<ParsedCheck, 'mayOmitTests' | 'otherKinds'> = {}

  constructor(scope: TranslationScope) {
    this.#scope = scope
    this.#args = new ArgumentParser(scope.directory)
  }

  /** Records `node` as a simple command if it is an unrecorded program node. A script records its own commands. */
  recordCommand(node: ControlFlowNode, check?: ParsedCheck, autoFixes?: string): ControlFlowNode {
    if (node.type !== 'program' || node.index !== undefined) return node
    return this.#scope.recordCommand(node, {
      ...this.#traits,
      words: this.#words,
      directory: this.#args.directory,
      check,
      autoFixes,
      unclassified: node === GENERIC_PROGRAM_NODE && !check && !autoFixes && !this.#args.isNoop,
    })
  }

  translateProgram(allWords: string[]): ControlFlowNode {
    const start = allWords.findIndex((word) => !ASSIGNMENT.test(word))
    if (start < 0) return FAST_PROGRAM_NODE
    const words = allWords.slice(start)
    const [first = '', ...rest] = words
    this.#words = words
    this.#args.effects = []
    const customCheck = this.#scope.config.customChecks.find((check) => startsWithWords(words, check.words))
    if (customCheck) {
      const { kinds, words: prefix } = customCheck
      // The output is analyzed for one kind, and it shows the most about tests.
      const kind = kinds.includes('test') ? 'test' : kinds[0]
      this.#checkTraits = { otherKinds: kinds.filter((other) => other !== kind) }
      return this.#translateProjectProgram(kind, prefix.join(' '), words.slice(prefix.length))
    }
    const name = getProgramName(first)
    // `./test` is a project script, not the `test` utility.
    const spec = findDevelopmentTool(name) ?? (PROJECT_PATH.test(first) ? undefined : findUtility(name))
    if (spec) {
      const node = this.#translateTool(spec, spec.name, rest)
      return spec.tool.hidesStatus ? this.#discardStatus(node) : node
    }
    if (!isProjectProgram(first)) return GENERIC_PROGRAM_NODE
    const kind = inferScriptKind(first, this.#args.directory)
    this.#checkTraits = { mayOmitTests: kind === 'test' && isAggregateScript(first) }
    return this.#translateProjectProgram(kind, normalizePath(first), rest)
  }

  /** Translates a project script. It is a check if `kind` is set, from the config or the file name. */
  #translateProjectProgram(kind: CheckKind | undefined, name: string, words: string[]): ControlFlowNode {
    if (!kind) this.#traits.opaque = true
    const operands = this.#args.parseAllOptions(CUSTOM_TOOL_SPEC, words)
    return kind && !this.#args.isNoop ? this.#applyEffect(kind, name, operands) : GENERIC_PROGRAM_NODE
  }

  /** Returns the node for a wrapper whose exit status is independent of the wrapped command's. */
  #discardStatus(node: ControlFlowNode): ControlFlowNode {
    return createSequence([discardStatus(this.recordCommand(node)), FAST_PROGRAM_NODE])
  }

  #translateTool(spec: CompiledToolSpec, name: string, words: string[]): ControlFlowNode {
    return this.#scope.withNesting(() => {
      const { tool } = spec
      const args = this.#args
      if (tool.setsTrait) this.#traits[tool.setsTrait] = true
      if (tool.interprets) return this.#translateInterpreter(tool.interprets, words)
      if (tool.effect === 'setup') return SUCCESS_NODE
      const execIndex = words.findIndex((word) => tool.executes?.includes(word))
      if (execIndex >= 0) return this.#translateExecCommand(words.slice(execIndex + 1))
      const wrapperIndex = words.findIndex((word) => tool.wrapsAfter?.includes(word))
      if (wrapperIndex >= 0) return this.translateProgram(words.slice(wrapperIndex + 1))
      const scriptIndex = words.findIndex((word) => tool.scripts?.includes(word))
      if (scriptIndex >= 0) return this.#translateInlineScript(words[scriptIndex + 1] ?? '', 'bash', [])
      const rest = args.parseLeadingOptions(spec, words)
      const [first = '', ...remainingWords] = rest
      if (args.isNoop) return GENERIC_PROGRAM_NODE
      const command = spec.findSubcommand(first)
      if (command?.tool.workspace) {
        args.selectors.push(`--filter=${remainingWords[0]}`)
        return this.#translateTool(spec, name, remainingWords.slice(1))
      }
      if (command) return this.#translateSubcommand(command, name, remainingWords)
      if (!args.effects.length && !args.tasks.length && isWrappedCommand(tool, first))
        return this.#translateWrappedCommand(rest.slice(tool.wraps))
      const operands = args.parseAllOptions(spec, rest)
      if (args.isNoop) return GENERIC_PROGRAM_NODE
      const effect = spec.effects.find((item) => args.effects.includes(item))
      if (tool.tasks || args.tasks.length) return this.#translateTasks(spec, name, operands, effect)
      const resolvedEffect = effect ?? tool.effect ?? 'other'
      return this.#applyEffect(
        resolvedEffect,
        name,
        isCheckKind(resolvedEffect) ? operands.filter((item) => isTargetOperand(item, spec)) : operands,
      )
    })
  }

  #translateSubcommand(command: CompiledToolSpec, parent: string, words: string[]): ControlFlowNode {
    const { effect, tasks } = command.tool
    // `npm test` is equivalent to `npm run test`, and `composer run test` to `composer test`.
    if (tasks === 'script' && effect) this.#args.tasks.push(command.name)
    return this.#translateTool(command, command.name === 'run' ? parent : `${parent} ${command.name}`, words)
  }

  /** Translates a wrapped command. Some wrappers accept `tool@version -- command`. */
  #translateWrappedCommand(words: string[]): ControlFlowNode {
    // A lone `-` makes an interpreter read its program from standard input.
    if (words[0] === '-') return GENERIC_PROGRAM_NODE
    return this.translateProgram(
      words.slice(words[0] === '--' ? 1 : words[1] === '--' && words[0]?.includes('@') ? 2 : 0),
    )
  }

  /** Translates the command of `find -exec`, which may never run and usually does not affect the exit status. */
  #translateExecCommand(words: string[]): ControlFlowNode {
    const end = words.findIndex((word) => word === ';' || word === '+')
    this.recordCommand(FAST_PROGRAM_NODE)
    const node = this.#scope.withObscuredOutput(() =>
      this.recordCommand(this.translateProgram(end < 0 ? words : words.slice(0, end))),
    )
    return createSequence([createUnknownBranch(discardStatus(node)), FAST_PROGRAM_NODE])
  }

  #translateInterpreter(language: ShellKind | 'cmd', words: string[]): ControlFlowNode {
    if (language === 'bash') {
      const { nodes, letters, operands } = parseShellOptions(words)
      if (letters.includes('n')) return this.#applyEffect('lint', 'bash -n', operands)
      if (letters.includes('c')) return this.#translateInlineScript(operands[0] ?? '', 'bash', nodes)
      return letters.includes('s') ? GENERIC_PROGRAM_NODE : this.translateProgram(operands)
    }
    const flagIndex = words.findIndex((word) => /^(?:-c|-command|\/c|-f|-file)$/i.test(word))
    const rest = words.slice(flagIndex + 1)
    // A cmd command line is parsed as PowerShell, which has the same syntax for programs, `&&` and backslashes.
    return /^[-/]c/i.test(words[flagIndex] ?? '')
      ? this.#translateInlineScript(rest.join(' '), 'pwsh', [])
      : this.translateProgram(rest)
  }

  #translateInlineScript(code: string, shell: ShellKind, options: ControlFlowNode[]): ControlFlowNode {
    const scope = this.#scope
    const translate = () => {
      scope.directory = this.#args.directory
      return createSequence([...options, scope.config.translate(code, shell, scope)])
    }
    const body = scope.withCommandVisitor(
      () => scope.withIsolatedDirectory(translate),
      (command) => {
        Object.assign(command, this.#traits)
        if (command.check && !this.#args.conclusive) command.check.conclusive = false
      },
    )
    return { type: 'process', body }
  }

  #translateTasks(
    spec: CompiledToolSpec,
    toolName: string,
    allOperands: string[],
    effect: ToolEffect | undefined,
  ): ControlFlowNode {
    const { tool } = spec
    const args = this.#args
    const operands = allOperands.filter((item) => isTargetOperand(item, spec))
    const isTask = (operand: string, index: number) =>
      tool.tasks === 'all'
        ? !ASSIGNMENT.test(operand) && !/[./]\w+\.\w+$/.test(operand)
        : !index && !args.tasks.length && !tool.effect
    const tasks = effect && !spec.knownTasks.size ? [] : [...args.tasks, ...operands.filter(isTask)]
    if (!tasks.length) return this.#applyEffect(effect ?? tool.effect ?? 'other', toolName, operands)
    const targets = operands.filter((operand, index) => !isTask(operand, index))
    const words = this.#words
    const { conclusive, fixes } = args
    const taskNames = new Set(tasks)
    const nodes = tasks.map((task) => {
      this.#scope.countCommand()
      // sbt accepts a task and its arguments as one word.
      const classification = classifyTask(task.split(' ', 1)[0] ?? '')
      const resolvedEffect = getTaskEffect(spec, task, classification.effect, effect, args.tasks.length > 0)
      const isBuiltIn = tool.hasBuiltInTasks && findKnownEffect(spec, task)
      this.#checkTraits = { mayOmitTests: resolvedEffect === 'test' && classification.isAggregate && !isBuiltIn }
      this.#traits.task = task
      this.#traits.opaque = resolvedEffect === 'other' || undefined
      this.#words = isCheckKind(resolvedEffect) ? words.filter((word) => word === task || !taskNames.has(word)) : words
      args.conclusive = conclusive && classification.conclusive
      args.fixes = fixes || classification.fixes
      const runner = tool.tasks === 'script' ? SCRIPT_TOOL_NAME : toolName
      const name = task.replace(/^:/, '').replace(TASK_MODE_AFFIX, '')
      return this.recordCommand(this.#applyEffect(resolvedEffect, `${runner} ${name}`, targets, runner))
    })
    return createAndChain(nodes)
  }

  #applyEffect(effect: ToolEffect, name: string, operands: string[], tool = name): ControlFlowNode {
    const scope = this.#scope
    const args = this.#args
    if (isCheckKind(effect)) {
      if (args.fixes) scope.recordWrite()
      const { conclusive, selectors } = args
      return this.recordCommand(GENERIC_PROGRAM_NODE, {
        kind: effect,
        identity: buildCheckIdentity(name, operands, selectors),
        ...getCheckCoverage(name, operands, selectors, tool !== name),
        tool,
        conclusive,
        ...this.#checkTraits,
      })
    }
    switch (effect) {
      case 'enter':
      case 'leave':
        scope.changeDirectory(effect === 'leave' ? '-' : (operands.at(-1) ?? '~'))
        return SUCCESS_NODE
      case 'sleep':
      case 'poll':
        scope.effects.polls = true
        return effect === 'sleep' ? WAIT_NODE : GENERIC_PROGRAM_NODE
      case 'filter':
        return operands.length ? FAST_PROGRAM_NODE : SUCCESS_NODE
      case 'write':
        scope.recordWrite()
        return this.recordCommand(GENERIC_PROGRAM_NODE, undefined, buildCheckIdentity(name, operands, args.selectors))
      case 'write-operands':
      case 'write-last-operand':
        return this.#recordWrites(name, effect === 'write-operands' ? operands : operands.slice(-1))
      default:
        return {
          setup: SUCCESS_NODE,
          quick: FAST_PROGRAM_NODE,
          predicate: PREDICATE_NODE,
          other: GENERIC_PROGRAM_NODE,
        }[effect]
    }
  }

  #recordWrites(name: string, paths: string[]): ControlFlowNode {
    const isTee = name.startsWith('tee')
    // With no operands, the paths come from a pipe.
    if (!paths.length && !isTee) this.#scope.recordWrite()
    for (const path of paths) this.#scope.recordWrite(path)
    const isCleanUp = name === 'rm' && this.#words.some((word) => /^-\w*f/.test(word))
    return isTee || isCleanUp ? SUCCESS_NODE : FAST_PROGRAM_NODE
  }
}
