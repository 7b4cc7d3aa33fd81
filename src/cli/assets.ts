// `dsh-exporter assets`: copies the dashboards, alert rules, examples and docs out of the package.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join, relative } from 'node:path'
import { parseArgs } from 'node:util'
import { UsageError } from '../util/usage-error.ts'
import { addNativeHistogramPanelQueries, addNativeHistogramQueries } from './assets-histograms.ts'
import { createRuleEditor } from './assets-rules.ts'
import { print, warn } from './output.ts'

export const usage = `Usage: dsh-exporter assets DIR [options]

Write dashboards/, alerts/, examples/ and docs/ into DIR, which is created if it does not exist.
An existing file with different content is kept, and the exit code is then 1.

Options:
  --runbook-url URL    Where you publish docs/runbooks.md, for the link in each alert
  --grafana-url URL    The address of Grafana, for dashboard and trace links in alerts (default: http://127.0.0.1:3000)
  --trace-url URL      A trace link that replaces Grafana's, with TRACE_ID where the id belongs
  --label NAME         Keep this label on alerts and recorded series, besides host, role, team and user. Repeatable
  --native-histograms  Also read histograms that Prometheus 3 converts to native histograms with custom buckets
  --force              Replace files that differ`

const ASSET_DIRECTORIES = ['dashboards', 'alerts', 'examples', 'docs']

const RULE_FILE = join('alerts', 'dsh.rules.yml')

const OPTIONS = {
  'runbook-url': { type: 'string' },
  'grafana-url': { type: 'string' },
  'trace-url': { type: 'string' },
  label: { type: 'string', multiple: true },
  'native-histograms': { type: 'boolean' },
  force: { type: 'boolean' },
} as const

export async function run(args: string[]): Promise<number> {
  const { values, positionals } = parseArgs({ args, allowPositionals: true, options: OPTIONS })
  const [outputDirectory] = positionals
  if (!outputDirectory || positionals.length > 1) throw new UsageError('assets requires exactly one output directory')
  const editRules = createRuleEditor(values)
  const hasNativeHistograms = values['native-histograms']
  function editFile(name: string, content: Buffer): Buffer {
    const text = content.toString()
    if (name === RULE_FILE) return Buffer.from(editRules(hasNativeHistograms ? addNativeHistogramQueries(text) : text))
    return hasNativeHistograms && dirname(name) === 'dashboards'
      ? Buffer.from(addNativeHistogramPanelQueries(text))
      : content
  }

  // Resolves the package root by name, so that it does not depend on the bundle layout.
  const packageRoot = dirname(createRequire(import.meta.filename).resolve('dsh-exporter/package.json'))
  const sources = ASSET_DIRECTORIES.flatMap((directory) =>
    readdirSync(join(packageRoot, directory), { recursive: true, withFileTypes: true }),
  )
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .sort()

  const fileCounts = { written: 0, current: 0, kept: 0 }
  for (const source of sources) {
    const name = relative(packageRoot, source)
    const target = join(outputDirectory, name)
    const content = editFile(name, readFileSync(source))
    const targetExists = existsSync(target)
    if (targetExists && readFileSync(target).equals(content)) {
      fileCounts.current++
    } else if (targetExists && !values.force) {
      warn(`kept ${target}, which differs from the package's; --force replaces it`)
      fileCounts.kept++
    } else {
      mkdirSync(dirname(target), { recursive: true })
      writeFileSync(target, content)
      fileCounts.written++
    }
  }
  await print(
    `${outputDirectory}: ${fileCounts.written} written, ${fileCounts.current} up to date, ${fileCounts.kept} kept`,
  )
  return fileCounts.kept > 0 ? 1 : 0
}
