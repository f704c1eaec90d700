# Computes the expected values of test_formula_reference.py.
# Usage: Rscript formula_reference.R DATA_DIRECTORY > formula_reference.json

suppressMessages({
  library(splines)
  library(car)
  library(sandwich)
  library(jsonlite)
})
data_directory <- commandArgs(trailingOnly = TRUE)[1]
control <- glm.control(epsilon = 1e-14, maxit = 100)

# One step from the converged estimate, so that glm's covariance is evaluated at that estimate.
fit_model <- function(formula, data, weight) {
  data$.weight <- weight
  fit <- function(start) {
    suppressWarnings(glm(formula, binomial, data, .weight, start = start, control = control))
  }
  environment(formula) <- environment()
  fit(coef(fit(NULL)))
}

# The mean probability over the rows of `data`, then its gradient with respect to the coefficients.
average_probability <- function(model, data, weight) {
  X <- suppressWarnings(model.matrix(delete.response(terms(model)), data, xlev = model$xlevels))
  logit <- drop(X %*% coef(model))
  c(weighted.mean(plogis(logit), weight), colSums(X * dlogis(logit) * weight) / sum(weight))
}

# Numbers: a central difference. Categories: each level against the first.
compute_margins <- function(model, data, weight, covariance, columns) {
  margins <- list()
  for (column in columns) {
    average_at <- function(values) {
      data[[column]] <- values
      average_probability(model, data, weight)
    }
    x <- data[[column]]
    effects <- list()
    if (is.factor(x)) {
      average_at_level <- function(level) average_at(factor(rep(level, length(x)), levels(x)))
      for (level in levels(x)[-1]) {
        name <- paste0(column, "=", level)
        effects[[name]] <- average_at_level(level) - average_at_level(levels(x)[1])
      }
    } else {
      step <- 1e-5 * sd(x)
      effects[[column]] <- (average_at(x + step) - average_at(x - step)) / (2 * step)
    }
    for (name in names(effects)) {
      gradient <- effects[[name]][-1]
      margins[[name]] <- c(effects[[name]][[1]], sqrt(drop(gradient %*% covariance %*% gradient)))
    }
  }
  margins
}

# `options` are the keywords of oddsmith.infer; `formula` is the same model in R's syntax.
compute_case <- function(file, formula, options, factors = list()) {
  data <- read.csv(file.path(data_directory, file), na.strings = "", stringsAsFactors = TRUE)
  columns <- intersect(names(data), all.vars(formula[[3]]))
  data <- data[complete.cases(data[c(columns, options$group)]), ]
  for (column in names(factors)) data[[column]] <- factor(data[[column]], factors[[column]])
  weight <- if (is.null(options$weight)) rep(1, nrow(data)) else data[[options$weight]]
  model <- fit_model(formula, data, weight / mean(weight))

  is_robust <- isTRUE(options$robust) || !is.null(options$weight)
  covariance <- if (!is.null(options$group)) {
    vcovCL(model, as.character(data[[options$group]]), type = "HC0")
  } else if (is_robust) sandwich(model) else vcov(model)
  tests <- if (is_robust || !is.null(options$group) || isTRUE(options$wald)) {
    Anova(model, test.statistic = "Wald", vcov. = covariance)
  } else {
    Anova(model, test.statistic = "LR")
  }
  X <- model.matrix(model)[1:5, ]
  logit <- drop(X %*% coef(model))
  half_width <- qnorm(0.975) * sqrt(rowSums((X %*% covariance) * X))
  list(
    file = file, r_formula = deparse1(formula), options = options, rows = nrow(data),
    deviance = deviance(model), coef = as.list(coef(model)),
    covariance = unname(covariance),
    test_statistics = I(tests[[grep("Chisq$", names(tests))[1]]]), test_df = I(tests$Df),
    margins = compute_margins(model, data, weight, covariance, columns),
    predictions = unname(plogis(rbind(logit, logit - half_width, logit + half_width)))
  )
}

# cr(x, df = k) spans the natural splines with k knots at quantiles of the distinct values.
ages <- unique(read.csv(file.path(data_directory, "SAheart.data"))$age)
cr_knots <- quantile(ages, c(0.25, 0.5, 0.75))

cases <- list(
  heart_interaction_and_spline = compute_case(
    "SAheart.data", chd ~ age * famhist + bs(ldl, df = 4),
    list(formula = "chd ~ age * famhist + bs(ldl, df=4)")
  ),
  heart_transformations = compute_case(
    "SAheart.data", chd ~ log(tobacco + 1) + sbp + I(sbp^2) + I(ldl / obesity) + age * typea,
    list(
      formula = "chd ~ np.log(tobacco + 1) + sbp + I(sbp ** 2) + I(ldl / obesity) + age * typea",
      profile = TRUE
    )
  ),
  heart_spline_by_level_robust = compute_case(
    "SAheart.data", chd ~ ns(age, df = 3) * famhist + bs(log(ldl), knots = c(1.2, 1.7), degree = 2),
    list(
      formula = "chd ~ ns(age, df=3) * famhist + bs(log(ldl), knots=[1.2, 1.7], degree=2)",
      robust = TRUE
    )
  ),
  heart_cubic_regression_spline = compute_case(
    "SAheart.data", chd ~ ns(age, knots = cr_knots) + ldl,
    list(formula = "chd ~ cr(age, df=5) + ldl")
  ),
  heart_weighted = compute_case(
    "SAheart.data", chd ~ ns(ldl, df = 2) + age * famhist,
    list(formula = "chd ~ ns(ldl, df=2) + age * famhist", weight = "typea")
  ),
  titanic_three_way = compute_case(
    "titanic.csv", Survived ~ Pclass * Sex * Age + sqrt(Fare + 1),
    list(formula = "Survived ~ C(Pclass, Treatment(3)) * Sex * Age + np.sqrt(Fare + 1)"),
    list(Pclass = c(3, 1, 2))
  ),
  titanic_clustered = compute_case(
    "titanic.csv", Survived ~ Pclass * Sex + bs(Age, df = 5) + Embarked,
    list(formula = "Survived ~ C(Pclass) * Sex + bs(Age, df=5) + Embarked", group = "Ticket"),
    list(Pclass = 1:3)
  ),
  default_nested = compute_case(
    "Default.csv", default ~ ns(income, df = 4) + student / balance,
    list(formula = "default ~ ns(income, df=4) + student / balance")
  ),
  default_all_pairs_wald = compute_case(
    "Default.csv", default ~ (student + balance + income)^2,
    list(formula = "default ~ (.) ** 2", wald = TRUE)
  )
)
packages <- c("base", "car", "sandwich")
versions <- sapply(packages, function(name) format(packageVersion(name)), simplify = FALSE)
entries <- sapply(cases, toJSON, auto_unbox = TRUE, digits = I(11))
cat(sprintf(
  '{"versions": %s, "cases": {\n%s\n}}\n', toJSON(versions, auto_unbox = TRUE),
  paste(sprintf('"%s": %s', names(cases), entries), collapse = ",\n")
))
