// Translates bash into control flow nodes.

import { createRequire } from 'node:module'
import type { Assignment, Command, CompoundList, ParsedScript, Redirection, Statement, SyntaxNode } from 'unbash'
import type * as BashParser from './bash-parser.ts'
import {
  type ControlFlowNode,
  createBranch,
  createSequence,
  createUnknownBranch,
  discardStatus,
  FAST_PROGRAM_NODE,
  GENERIC_PROGRAM_NODE,
  PREDICATE_NODE,
  type StatusSource,
  SUCCESS_NODE,
  WAIT_NODE,
} from './control-flow.ts'
import { EXPANSION } from './expansion.ts'
import { translateInvocation } from './invocation.ts'
import { CommandParseError } from './limits.ts'
import type { ParsedCommand, TranslationScope } from './scope.ts'
import { parseShellOptions } from './shell-options.ts'

const { forEachChild, parse }: typeof BashParser = createRequire(import.meta.filename)('./bash-parser.ts')

const SUBSTITUTION_START = /[$<>]\(|`/
const VARIABLE = /^\$\{?(\w+)\}?$/
const COMPARISONS: Record<string, 'is-zero' | 'is-non-zero'> = {
  '-eq 0': 'is-zero',
  '= 0': 'is-zero',
  '== 0': 'is-zero',
  '-ne 0': 'is-non-zero',
  '!= 0': 'is-non-zero',
  '-gt 0': 'is-non-zero',
}

export function translateBash(code: string, scope: TranslationScope): ControlFlowNode {
  return translateScript(parse(code), scope)
}

function translateScript(parsed: ParsedScript, scope: TranslationScope): ControlFlowNode {
  if (parsed.errors?.length) throw new CommandParseError()
  return translateList(parsed, scope)
}

function translateList({ commands }: ParsedScript | CompoundList, scope: TranslationScope): ControlFlowNode {
  return scope.withNesting(() => createSequence(commands.map((child) => translateStatement(child, scope))))
}

function translateStatement({ command, background }: Statement, scope: TranslationScope): ControlFlowNode {
  if (!background) return translateCommand(command, scope)
  return createSequence([
    discardStatus(scope.withObscuredOutput(() => scope.withIsolatedDirectory(() => translateCommand(command, scope)))),
    WAIT_NODE,
  ])
}

function translateCommand(syntax: Statement['command'], scope: TranslationScope): ControlFlowNode {
  scope.countCommand()
  switch (syntax.type) {
    case 'Command':
      return translateSimpleCommand(syntax, scope)
    case 'AndOr': {
      const [first = SUCCESS_NODE, ...rest] = syntax.commands.map((child) => translateCommand(child, scope))
      const getTrigger = (index: number) => (syntax.operators[index] === '&&' ? 'success' : 'failure')
      return { type: 'chain', first, operands: rest.map((node, index) => ({ trigger: getTrigger(index), node })) }
    }
    case 'Pipeline': {
      const body: ControlFlowNode =
        syntax.commands.length > 1
          ? translatePipeline(syntax.commands, scope)
          : createSequence(syntax.commands.map((child) => translateCommand(child, scope)))
      return syntax.prefixes.filter(({ type }) => type === 'Negation').length % 2 ? { type: 'not', body } : body
    }
    case 'Redirected':
      return translateWithRedirects(syntax.redirects, scope, () => translateCommand(syntax.command, scope))
    case 'BraceGroup':
      return translateList(syntax.body, scope)
    case 'Subshell':
      return { type: 'subshell', body: scope.withIsolatedDirectory(() => translateList(syntax.body, scope)) }
    case 'If':
      return [syntax, ...syntax.elif]
        .map((arm) => ({ condition: translateList(arm.clause, scope), consequent: translateList(arm.then, scope) }))
        .reduceRight<ControlFlowNode>(
          (alternate, { condition, consequent }) => createBranch(condition, consequent, alternate),
          syntax.else ? translateList(syntax.else, scope) : SUCCESS_NODE,
        )
    case 'Case':
      return syntax.items
        .map((item) => translateList(item.body, scope))
        .reduceRight((alternate, consequent) => createUnknownBranch(consequent, alternate), SUCCESS_NODE)
    case 'For':
    case 'Select':
    case 'ArithmeticFor': {
      const loop: ControlFlowNode = {
        type: 'loop',
        body: scope.withObscuredOutput(() => translateList(syntax.body, scope)),
      }
      const runsAtLeastOnce =
        syntax.type === 'For' && syntax.wordlist?.some(({ text }) => !/^"?[$`](?!\(seq )/.test(text))
      return runsAtLeastOnce ? loop : createUnknownBranch(loop)
    }
    case 'While': {
      const clause = scope.withObscuredOutput(() => translateList(syntax.clause, scope))
      const condition: ControlFlowNode = syntax.kind === 'while' ? clause : { type: 'not', body: clause }
      const body = createBranch(
        condition,
        scope.withObscuredOutput(() => translateList(syntax.body, scope)),
        { type: 'break' },
      )
      // A loop has the status of its last iteration, which is not tracked, so any status is assumed possible.
      return createSequence([{ type: 'loop', body }, GENERIC_PROGRAM_NODE])
    }
    case 'TestCommand': {
      const test = syntax.expression
      const words = test.type === 'TestBinary' ? [test.left.value, test.operator, test.right.value] : []
      return createSequence([
        ...translateSubstitutions(test, scope).map(discardStatus),
        translateComparison(words, scope),
      ])
    }
    case 'ArithmeticCommand':
      return createSequence([invalidateVariables(scope), PREDICATE_NODE])
    case 'Function':
      return SUCCESS_NODE
    case 'Coproc':
      return WAIT_NODE
  }
}

function translatePipeline(stages: readonly Statement['command'][], scope: TranslationScope): ControlFlowNode {
  let previous: ParsedCommand[] = []
  let head: ParsedCommand | undefined
  const nodes = stages.map((stage) => {
    const stageCommands: ParsedCommand[] = []
    const node = scope.withCommandVisitor(
      () => scope.withIsolatedDirectory(() => translateCommand(stage, scope)),
      (command) => stageCommands.push(command),
    )
    const consumer = stageCommands.length === 1 ? stageCommands[0] : undefined
    for (const producer of previous.filter(({ stdoutTarget }) => !stdoutTarget)) {
      if (consumer) producer.stdoutTarget = consumer
      else producer.obscured = producer.captured = true
    }
    if (consumer) consumer.pipelineHead = head
    if (consumer && previous.some(({ program, hasHereDocument }) => program === 'cat' && hasHereDocument))
      consumer.hasHereDocument = true
    head ??= stageCommands.at(-1)
    previous = stageCommands
    return node
  })
  return { type: 'pipe', nodes }
}

function translateSimpleCommand(command: Command, scope: TranslationScope): ControlFlowNode {
  const substitutionNodes = [...command.prefix, ...(command.name ? [command.name] : []), ...command.suffix].flatMap(
    (part) => ('text' in part ? translateSubstitutions(part, scope) : []),
  )
  if (!command.name) {
    // A bare assignment has the status of its last substitution.
    const last = substitutionNodes.pop()
    const saveNodes = command.prefix.flatMap((part) =>
      part.type === 'Assignment' ? translateAssignment(part, scope) : [],
    )
    const assignment = translateWithRedirects(command.redirects, scope, () =>
      last ? { type: 'subshell', body: last } : SUCCESS_NODE,
    )
    return createSequence([...saveNodes, ...substitutionNodes.map(discardStatus), assignment])
  }
  const words = [command.name.value]
  const nodes: ControlFlowNode[] = []
  for (const word of command.args) {
    words.push(word.type === 'Word' ? word.value : word.text)
    if (word.type === 'Assignment') nodes.push(...translateAssignment(word, scope))
  }
  const commandNode = translateWithRedirects(
    command.redirects,
    scope,
    () => translateBuiltin(words, scope) ?? translateInvocation(words, scope),
  )
  return createSequence([...nodes, ...substitutionNodes.map(discardStatus), commandNode])
}

function translateBuiltin([name, ...args]: string[], scope: TranslationScope): ControlFlowNode | undefined {
  switch (name) {
    case 'echo': {
      const [firstExpansion, secondExpansion] = args.join(' ').match(EXPANSION) ?? []
      const statusSource = firstExpansion && !secondExpansion ? parseStatusSource(firstExpansion, scope) : 'anything'
      const printedStatus = statusSource === 'anything' ? undefined : statusSource
      return scope.recordCommand(SUCCESS_NODE, { words: [name, ...args], directory: scope.directory, printedStatus })
    }
    case 'exit':
      return { type: 'exit', source: args[0] === undefined ? 'last' : parseStatusSource(args[0], scope) }
    case 'exec':
      return args.length
        ? createSequence([translateInvocation(args, scope), { type: 'exit', source: 'last' }])
        : SUCCESS_NODE
    case 'eval':
      return scope.withNesting(() => translateBash(args.join(' '), scope))
    case 'read':
    case 'let':
      return createSequence([invalidateVariables(scope), FAST_PROGRAM_NODE])
    case 'trap':
      if (/\bexit \d/.test(args[0] ?? '') && args.some((signal) => /^(?:EXIT|ERR|0)$/.test(signal)))
        scope.effects.statusReplaced = true
      return SUCCESS_NODE
    case 'false':
      return { type: 'is-zero', source: 'non-zero' }
    case 'break':
    case 'continue':
      return { type: name }
    case 'set':
      return createSequence([...parseShellOptions(args).nodes, SUCCESS_NODE])
    case 'test':
      return translateComparison(args, scope)
    case '[':
      return translateComparison(args.slice(0, -1), scope)
    default:
      return undefined
  }
}

function parseStatusSource(word: string, scope: TranslationScope): StatusSource {
  if (word === '$?') return 'last'
  if (/^\$\{?PIPESTATUS(?:\[0\])?\}?$/.test(word)) return 'pipe-head'
  if (/^\d+$/.test(word)) return Number(word) ? 'non-zero' : 'zero'
  return scope.findSlot(VARIABLE.exec(word)?.[1] ?? '') ?? 'anything'
}

function translateComparison([left = '', ...rest]: string[], scope: TranslationScope): ControlFlowNode {
  const type = rest.length === 2 ? COMPARISONS[rest.join(' ')] : undefined
  const statusSource = parseStatusSource(left, scope)
  return type && statusSource !== 'anything' ? { type, source: statusSource } : PREDICATE_NODE
}

function translateAssignment({ name, value }: Assignment, scope: TranslationScope): ControlFlowNode[] {
  const statusSource = value.type === 'Word' ? parseStatusSource(value.value, scope) : 'anything'
  const slot = statusSource === 'anything' ? scope.findSlot(name) : scope.allocateSlot(name)
  return slot === undefined ? [] : [{ type: 'save', source: statusSource, slot }]
}

function invalidateVariables(scope: TranslationScope): ControlFlowNode {
  return createSequence(scope.variables.map((_, slot) => ({ type: 'save', source: 'anything', slot })))
}

function translateSubstitutions(syntax: SyntaxNode, scope: TranslationScope): ControlFlowNode[] {
  if ('text' in syntax && !SUBSTITUTION_START.test(syntax.text)) return []
  const nodes: ControlFlowNode[] = []
  forEachChild(syntax, (child) => {
    if (child.type !== 'Script') nodes.push(...translateSubstitutions(child, scope))
    else {
      const body = scope.withCapturedOutput(() => scope.withIsolatedDirectory(() => translateScript(child, scope)))
      nodes.push(createSequence([{ type: 'option', name: 'errexit', on: false }, body]))
    }
  })
  return nodes
}

/** Calls `translate`, and records the files that `redirects` write and the destination of the command's output. */
function translateWithRedirects(
  redirects: readonly Redirection[],
  scope: TranslationScope,
  translate: () => ControlFlowNode,
): ControlFlowNode {
  let stdoutTarget: ParsedCommand['stdoutTarget']
  let obscured = false
  let captured = false
  let hasHereDocument = false
  for (const redirect of redirects) {
    hasHereDocument ||= redirect.type !== 'Redirect' && !redirect.descriptor
    if (redirect.type !== 'Redirect' || !redirect.operator.includes('>') || !redirect.target) continue
    const target = redirect.target.value
    if (/^\d+$/.test(target)) continue
    const isStderr = redirect.descriptor?.type === 'FileDescriptor' && redirect.descriptor.value === 2
    const isFile = !/^(?:\d*-$|>\()/.test(target)
    if (isStderr) obscured = true
    else if (isFile) stdoutTarget = { file: target, appends: redirect.operator.includes('>>') }
    else obscured = captured = true
    if (isFile && !isStderr) scope.recordWrite(target)
  }
  return scope.withCommandVisitor(translate, (command) => {
    if (obscured) command.obscured = true
    if (captured) command.captured = true
    if (hasHereDocument) command.hasHereDocument = true
    if (stdoutTarget) command.stdoutTarget ??= stdoutTarget
  })
}
