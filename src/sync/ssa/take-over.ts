// Makes an object Git's where a server-side apply cannot: by one update, which a dry run can try as it will be sent.

import { isManagedFieldsError } from '../../cluster/api/status.ts';
import { FIELD_MANAGER } from '../../cluster/api/writes.ts';
import type { Patch } from '../../cluster/cluster.ts';
import type { ApiError } from '../../cluster/errors.ts';
import { hasStatus } from '../../cluster/errors.ts';
import { unique } from '../../common/collections.ts';
import { isBuiltinGroup } from '../../health/builtin/index.ts';
import type { Json, JsonObject } from '../../manifest/json.ts';
import { at, isList, isObject, listAt, objectAt, stringAt, withField } from '../../manifest/json.ts';
import type { KubeObject } from '../../manifest/manifest.ts';
import { groupOf } from '../../manifest/manifest.ts';
import { isSecret } from '../../manifest/secrets.ts';
import { stepInto } from '../../plan/managed-fields.ts';
import { versionOf } from '../live/cache.ts';
import { isImmutableRefusal } from '../preflight/deferrals.ts';
import { lastAppliedOn } from './last-applied.ts';
import type { Leftover, Ownership } from './merge.ts';
import { mergeOver } from './merge.ts';

/** Managers that stand for an earlier deployment of the object, as opposed to a controller or a person's edit. */
const DEPLOYERS: ReadonlySet<string> = new Set([
  'kubectl',
  'kubectl-client-side-apply',
  'kubectl-create',
  'kubectl-last-applied',
  'before-first-apply',
  'argocd-controller',
  'argocd-application-controller',
  'kustomize-controller',
  'helm-controller',
  'helm',
]);

const entriesOf = (live: KubeObject): JsonObject[] =>
  listAt(live, 'metadata', 'managedFields').filter(isObject);

function isOurUpdate(entry: JsonObject): boolean {
  return entry.manager === FIELD_MANAGER && entry.operation === 'Update';
}

function union(a: JsonObject, b: JsonObject): JsonObject {
  const merged = Object.entries(b).map(([key, value]) => {
    const other = at(a, key);
    return [key, isObject(other) && isObject(value) ? union(other, value) : value];
  });
  return { ...a, ...Object.fromEntries(merged) };
}

/** The part of a field set that an object has. */
function within(set: JsonObject, value: Json | undefined): JsonObject {
  const members = Object.keys(set).flatMap((member) => {
    const inner = member === '.' ? null : at(value, stepInto(value, member));
    return inner === undefined ? [] : [[member, within(objectAt(set, member), inner)]];
  });
  return Object.fromEntries(members);
}

export interface TakeOver {
  readonly live: KubeObject;
  readonly wanted: KubeObject;
  /** The object is not ours yet, and its earlier deployers give their fields up. */
  readonly adopting: boolean;
}

function ownershipOf(entry: JsonObject, { live, adopting }: TakeOver): Ownership {
  const manager = stringAt(entry, 'manager') ?? '';
  const viaSubresource = Boolean(entry.subresource);
  const isDeployer = !viaSubresource && (manager === FIELD_MANAGER || (adopting && DEPLOYERS.has(manager)));
  const set = objectAt(entry, 'fieldsV1');
  return {
    holder: !isDeployer ? 'other' : adopting ? 'inherited' : 'ours',
    manager,
    viaSubresource,
    // Whoever applies `stringData` owns that, and nobody owns the keys that it becomes.
    set: isSecret(live) && set['f:stringData'] ? union(set, { 'f:data': set['f:stringData'] }) : set,
  };
}

/** The update, with the fate of the `turned` leftovers reversed. Others' stay by default, and the rest go. */
function updateFor(
  task: TakeOver,
  turned: ReadonlySet<string>,
): { object: KubeObject; leftovers: Leftover[] } {
  const { live, wanted } = task;
  const entries = entriesOf(live).map((entry) => ({ entry, ...ownershipOf(entry, task) }));
  const leftovers: Leftover[] = [];
  const merged = mergeOver(withField(live, ['metadata', 'managedFields'], undefined), wanted, {
    owners: entries,
    wasInGit: lastAppliedOn(live).has,
    keeps(leftover) {
      leftovers.push(leftover);
      return (leftover.holder === 'other') !== turned.has(leftover.id);
    },
  });
  const owned = entries.reduce<JsonObject>(
    (all, { holder, set }) => (holder === 'other' ? all : union(all, set)),
    {},
  );
  const ours = {
    manager: FIELD_MANAGER,
    operation: 'Apply',
    fieldsType: 'FieldsV1',
    fieldsV1: within(owned, wanted),
  };
  // The server reads the object in each entry's version, and fails if an old one lacks a field of the new.
  const managedFields = [
    ours,
    ...entries.flatMap(({ holder, entry }) => (holder === 'other' ? [entry] : [])),
  ].map((entry) => ({ ...entry, apiVersion: wanted.apiVersion }));
  return { object: withField(merged, ['metadata', 'managedFields'], managedFields), leftovers };
}

/** An apply that takes the last entry from a custom resource's map or list leaves null there, or nothing. */
function empties(live: Json | undefined, wanted: Json | undefined): boolean {
  if (typeof live !== 'object' || typeof wanted !== 'object' || !live || !wanted) return false;
  const entries = Object.entries(wanted).filter(([, value]) => value !== null);
  if (entries.length === 0) return Object.keys(live).length > 0;
  return entries.some(([key, value]) => empties(at(live, isList(wanted) ? Number(key) : key), value));
}

/** Whether an apply would be accepted, and leave something behind that must go. */
export function needsTakeOver(task: TakeOver): boolean {
  const { live, wanted } = task;
  if (entriesOf(live).some((entry) => isOurUpdate(entry) || ownershipOf(entry, task).holder === 'inherited'))
    return true;
  if (!isBuiltinGroup(groupOf(wanted.apiVersion)) && empties(live.spec, wanted.spec)) return true;
  return (
    lastAppliedOn(live).hasMoreThan(wanted) &&
    updateFor(task, new Set()).leftovers.some(({ holder }) => holder === 'removed')
  );
}

/** Whether an apply may have been refused for what the live object holds, and not for what Git says. */
export function mayBeInTheWay(error: unknown): error is ApiError {
  return (hasStatus(error, 422) && error.causes.length > 0) || isManagedFieldsError(error);
}

/** The leftovers whose other fate may cure a refusal: those nearest to a field that it names. */
function suspectsOf(error: ApiError, leftovers: readonly Leftover[]): Leftover[] {
  // A field that cannot change stays. For any other refusal, what others left must go.
  const holder = isImmutableRefusal(error) ? 'inherited' : 'other';
  const candidates = leftovers.filter((it) => it.holder === holder && it.path[0] !== 'metadata');
  return error.causes.flatMap(({ field }) => {
    const named = field.split(/[.[\]]+/);
    const shared = ({ path }: Leftover): number => {
      const first = path.findIndex((key, index) => String(key) !== named[index]);
      return first < 0 ? named.length : first;
    };
    const nearest = Math.max(...candidates.map(shared));
    return candidates.filter((it) => shared(it) === nearest);
  });
}

export interface Update {
  readonly object: KubeObject;
  /** What a dry run made of it. */
  readonly stored: KubeObject;
  /** Other managers' fields that it removes. */
  readonly removed: readonly Leftover[];
}

/** Finds by dry runs the update that the server accepts, and that takes the least from others. */
export async function findUpdate(
  task: TakeOver,
  dryRun: (object: KubeObject) => Promise<KubeObject>,
): Promise<Update> {
  async function attempt(
    turned: ReadonlySet<string>,
  ): Promise<Update | { error: ApiError; leftovers: Leftover[] }> {
    const { object, leftovers } = updateFor(task, turned);
    const removed = leftovers.filter(
      ({ id, holder }) => holder === 'removed' || (holder === 'other' && turned.has(id)),
    );
    try {
      return { object, stored: await dryRun(object), removed };
    } catch (error) {
      if (!hasStatus(error, 422)) throw error;
      return { error, leftovers: leftovers.filter(({ id }) => !turned.has(id)) };
    }
  }
  let turned = new Set<string>();
  let found = await attempt(turned);
  for (let plainest: ApiError | undefined; 'error' in found; found = await attempt(turned)) {
    if (!plainest || found.error.causes.length < plainest.causes.length) plainest = found.error;
    const suspects = suspectsOf(found.error, found.leftovers);
    if (suspects.length === 0) throw plainest;
    for (const { id } of suspects) turned.add(id);
  }
  for (const id of [...turned]) {
    const fewer = new Set([...turned].filter((other) => other !== id));
    const again = fewer.size > 0 ? await attempt(fewer) : null;
    if (again && 'stored' in again) [turned, found] = [fewer, again];
  }
  return found;
}

const METADATA = ['labels', 'annotations', 'finalizers', 'ownerReferences', 'managedFields'];

/** An update as a patch, which takes no more rights than an apply. `exact` makes it fail if the object has changed. */
export function replacing(live: KubeObject, object: KubeObject, exact: boolean): Patch {
  const tops = unique([live, object].flatMap(Object.keys)).filter(
    (key) => key !== 'metadata' && key !== 'status',
  );
  const paths = [
    ...tops.map((key) => [key]),
    ...[...METADATA, ...(exact ? ['resourceVersion'] : [])].map((key) => ['metadata', key]),
  ];
  const body = paths.flatMap((path): JsonObject[] => {
    const value = at(object, ...path);
    const pointer = path.map((key) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
    if (value !== undefined) return [{ op: 'add', path: pointer, value }];
    return at(live, ...path) === undefined ? [] : [{ op: 'remove', path: pointer }];
  });
  return { type: 'json', body };
}

/** After the apply that follows an update, the update's own entry only keeps fields from ever being removed. */
export function withoutOurUpdate(live: KubeObject): Patch | null {
  const managedFields = entriesOf(live).filter((entry) => !isOurUpdate(entry));
  return entriesOf(live).some(isOurUpdate)
    ? { type: 'merge', body: { metadata: { resourceVersion: versionOf(live), managedFields } } }
    : null;
}
