// What the pages share. No subject's id goes into an address, where the history would keep it.

export const shared = { subjectId: "", modality: "", auditOf: "", models: [] };

export function go(page, changes = {}) {
  Object.assign(shared, changes);
  location.hash = page;
}

/** The most preferred bundle that new enrolments of a modality use. */
export const modelOf = (modality) =>
  shared.models.find((model) => model.current && model.modality === modality);
