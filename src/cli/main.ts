#!/usr/bin/env node
// Entry point of the `dsh-exporter` command. Loads only the requested subcommand.

import { UsageError } from '../util/usage-error.ts'
import { VERSION } from '../util/version.ts'
import { print, warn } from './output.ts'

interface Subcommand {
  usage: string
  /** Returns the exit code: 0, or 1 if the command completed and found a problem. */
  run(args: string[]): Promise<number>
}

const EXIT_ERROR = 2

const SUBCOMMANDS: Record<string, { summary: string; load(): Promise<Subcommand> }> = {
  usage: { summary: 'Report the tokens and the cost of the stored sessions', load: () => import('./usage.ts') },
  audit: { summary: 'Report what an agent did in one session', load: () => import('./audit.ts') },
  skills: { summary: 'Report the usage, cost and outcomes of each skill', load: () => import('./skills.ts') },
  tools: { summary: 'Report the calls, failures, time and cost of each tool', load: () => import('./tools.ts') },
  savings: { summary: 'Rank the changes that would reduce the cost', load: () => import('./savings.ts') },
  compare: {
    summary: 'Compare turns by model, skill version, dsh version or week',
    load: () => import('./compare.ts'),
  },
  sessions: { summary: 'List the stored sessions', load: () => import('./sessions.ts') },
  turns: { summary: 'List the slowest or costliest turns', load: () => import('./turns.ts') },
  top: { summary: 'Watch what the agents of a running dsh are doing', load: () => import('./top.ts') },
  backfill: { summary: 'Export stored sessions as traces, logs or metrics', load: () => import('./backfill.ts') },
  flush: { summary: 'Export the data queued in the outbox', load: () => import('./flush.ts') },
  forget: { summary: 'Remove the retained usage of deleted sessions', load: () => import('./forget.ts') },
  assets: {
    summary: 'Write the dashboards, alert rules and examples to a directory',
    load: () => import('./assets.ts'),
  },
  doctor: { summary: 'Check the profiles, the scrape and the collector', load: () => import('./doctor.ts') },
}

const USAGE = `Usage: dsh-exporter COMMAND [OPTIONS]

Commands:
${Object.entries(SUBCOMMANDS)
  .map(([name, { summary }]) => `  ${name.padEnd(10)}${summary}`)
  .join('\n')}

Options:
  -h, --help     Show this help, or a command's
  -v, --version  Show the version

Sessions and profiles are read from $DSH_HOME (default ~/.dsh). dsh need not be running.
Exit codes: 0 done; 1 done, and found something wrong; 2 could not be done.`

const findSubcommand = (name: string) => (Object.hasOwn(SUBCOMMANDS, name) ? SUBCOMMANDS[name] : undefined)

const isHelpFlag = (arg: string) => arg === '--help' || arg === '-h'

async function printAndSucceed(text: string): Promise<number> {
  await print(text)
  return 0
}

async function main(name: string, args: string[]): Promise<number> {
  if (name === '--version' || name === '-v') return printAndSucceed(VERSION)
  if (name === 'help' && args[0]) return main(args[0], ['--help'])
  if (name === 'help' || isHelpFlag(name)) return printAndSucceed(USAGE)
  const subcommand = await findSubcommand(name)?.load()
  if (!subcommand)
    throw new UsageError(`"${name}" is not a command; choose from ${Object.keys(SUBCOMMANDS).join(', ')}`)
  return args.some(isHelpFlag) ? printAndSucceed(subcommand.usage) : subcommand.run(args)
}

const [name = 'help', ...args] = process.argv.slice(2)
main(name, args).then(
  (code) => {
    process.exitCode = code
  },
  (error: NodeJS.ErrnoException) => {
    // Removes Node's hint about positional arguments that start with a dash, which does not help with a mistyped
    // option.
    warn(error.message.replace(/\. To specify a positional.*/s, ''))
    if (error.name === 'UsageError' || String(error.code).startsWith('ERR_PARSE_ARGS')) {
      warn(`see dsh-exporter ${findSubcommand(name) ? `${name} ` : ''}--help`)
    }
    process.exitCode = EXIT_ERROR
  },
)
