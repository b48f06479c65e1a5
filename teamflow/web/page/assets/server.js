// How to reach the dashboard's server. Each request carries the token of the page's own address.

const token = new URLSearchParams(location.search).get("token");

export const serverAddress = (path, query) => `${path}?${new URLSearchParams({ ...query, token })}`;
