# Finds the workers that started before offblas was enabled. Those of parallel and future each have a socket.

sockets <- function() {
  all <- lapply(getAllConnections(), getConnection)
  is_worker <- function(connection) inherits(connection, "sockconn") && startsWith(summary(connection)$description, "<-")
  # A connection's number is used again, and this identity is not.
  lapply(Filter(is_worker, all), attr, "conn_id")
}

# To be called before the variables for new workers are set.
note_earlier_workers <- function(have_offblas) {
  state$earlier <- sockets()
  state$earlier_have_offblas <- have_offblas
}

# What there is to say of those that are still running, with the remedy.
left_behind <- function(only_without_offblas = FALSE) {
  is_earlier <- function(socket) any(vapply(state$earlier, identical, NA, socket))
  count <- length(Filter(is_earlier, sockets()))
  if (count == 0 || (only_without_offblas && state$earlier_have_offblas)) return(NULL)
  problem <- if (state$earlier_have_offblas) "the first profile are not counted" else "offblas was enabled run without it"
  paste0("Workers that started before ", problem, " (", count, " of them). Start new ones: call makeCluster() again, ",
         "or for future call plan(sequential) and then your own plan.")
}
